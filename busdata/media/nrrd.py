"""NRRD volumes, attached or detached, and 3D Slicer's segmentations."""

import re
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from busdata.arrays import Floats
from busdata.kinds import Files
from busdata.media.pixels import Unreadable, decoding
from busdata.media.segments import Segment
from busdata.media.stack import Pose, Shape, Stack, true_spacing
from busdata.media.voxels import Encoding, Voxels, detached, header_lines, shape_of

ENCODINGS: dict[str, Encoding] = {
    "raw": "raw",
    **dict.fromkeys(("gzip", "gz"), "gzip"),
    **dict.fromkeys(("bzip2", "bz2"), "bzip2"),
    **dict.fromkeys(("ascii", "text", "txt"), "text"),
}
C_TYPES = {"char": "i1", "short": "i2", "int": "i4", "longlong": "i8", "float": "f4", "double": "f8"}
MILLIMETRES = {"": 1, "mm": 1, "cm": 10, "m": 1000, "um": 0.001, "µm": 0.001, "micron": 0.001, "microns": 0.001}
# The signs that turn a space's coordinates into DICOM's.
SPACES = {"lps": (1, 1, 1), "ras": (-1, -1, 1), "las": (1, -1, 1)}
SPATIAL_KINDS = ("domain", "space", "time", "???", "none")


@dataclass(frozen=True)
class Nrrd:
    stack: Stack
    voxels: Voxels
    segments: tuple[Segment, ...]
    offset: Shape | None  # of a segmentation, in the volume on which it was drawn
    drawn_on: Shape | None  # that volume's shape


def open_nrrd(files: Files, name: str) -> Nrrd:
    with files.open(name) as file, decoding():
        lines = header_lines(file)
        if not next(lines, "").startswith("NRRD"):
            raise Unreadable("it is not a NRRD file" if file.tell() else "the file is empty")
        pairs = (re.split(":=?", line, maxsplit=1) for line in takewhile(bool, lines) if ":" in line and line[0] != "#")
        fields = {key.replace(" ", "").lower(): value.strip() for key, value in pairs}
        if missing := [key for key in ("type", "sizes", "encoding") if key not in fields]:
            raise Unreadable(f"it is cut short or damaged (its header gives no {missing[0]})")
        return _interpret(files, name, fields, file.tell())


def _interpret(files: Files, name: str, fields: dict[str, str], start: int) -> Nrrd:
    sizes = [int(size) for size in fields["sizes"].split()]
    directions = [_vector(text) for text in re.findall(r"\(.*?\)|none", fields.get("spacedirections", ""))]
    segments = _segments(fields)
    first = int(_has_channels(fields, sizes))  # the first axis in space
    if first and sizes[0] > 4 and not segments:
        raise Unreadable(f"it holds {sizes[0]} values in each voxel; save each volume as a file of its own")
    if fields["encoding"].lower() not in ENCODINGS:
        raise Unreadable(f"its encoding is {fields['encoding']}; save it raw or with gzip")
    voxels = Voxels(
        files,
        detached(files, name, fields["datafile"]) if "datafile" in fields else name,
        shape_of(sizes[first:]),
        np.dtype(_type(fields["type"])).newbyteorder(">" if fields.get("endian") == "big" else "<"),
        ENCODINGS[fields["encoding"].lower()],
        channels=sizes[0] if first else 1,
        start=0 if "datafile" in fields else start,
        lines=int(fields.get("lineskip", 0)),
        skip=int(fields.get("byteskip", 0)),
    )
    if directions:
        lengths = [float(np.linalg.norm(step)) for step in directions[first:]]
        units = _units(fields.get("spaceunits", ""))[:1] * 3
    else:
        lengths = [abs(float(length)) for length in fields.get("spacings", "").split()[first:]]
        units = _units(fields.get("units", ""))[first:]
    in_space = 3 if sizes[first + 2 : first + 3] > [1] else 2
    spacing = true_spacing([*lengths[:in_space], 0, 0, 0][2::-1], [*units, 1, 1, 1][2::-1])
    pose = _pose(fields, directions[first : first + 3], units[0] if units else 1, voxels.shape[0])
    return Nrrd(Stack(voxels.shape, voxels.read, spacing, pose), voxels, segments, *_crop(fields))


def _has_channels(fields: dict[str, str], sizes: list[int]) -> bool:
    """Three axes may be one colour picture or a grey volume."""
    kind = fields.get("kinds", "domain").split()[0].lower()
    return len(sizes) > 2 and (kind not in SPATIAL_KINDS or fields.get("spacedirections", "").startswith("none"))


def _type(name: str) -> str:
    bare = re.sub(r"\bunsigned |\bsigned | int$|_t$| |^u(?=[csl])", "", name)
    code = C_TYPES.get(bare, bare)
    if not re.fullmatch(r"[if][1248]|u?int(8|16|32|64)", code):
        raise Unreadable(f"its voxels are of the type {name}, which is no number")
    return code.replace("i", "u") if name.startswith("u") and bare in C_TYPES else code


def _vector(text: str) -> Floats:
    return np.array([] if text == "none" else text.strip("()").split(","), float)


def _units(text: str) -> list[float]:
    """An unknown unit, such as a pixel or a second, gives no spacing."""
    return [MILLIMETRES.get(unit.strip('"').lower(), 0) for unit in text.split()]


def _pose(fields: dict[str, str], directions: list[Floats], unit: float, frames: int) -> Pose | None:
    if [len(step) for step in directions] != [3, 3, 3]:
        return None
    space = fields.get("space", "").lower()
    signs = SPACES.get("".join(word[0] for word in space.split("-")) if "-" in space else space, SPACES["lps"])
    to_patient = np.multiply(signs, unit)
    origin = _vector(fields.get("spaceorigin", "(0,0,0)"))
    return Pose.regular(np.array(directions[::-1]) * to_patient, origin * to_patient, frames)


def _segments(fields: dict[str, str]) -> tuple[Segment, ...]:
    """Older files give each segment a layer of its own, and no label value."""
    found = sorted({int(match[1]) for key in fields if (match := re.fullmatch(r"segment(\d+)_(name|id)", key))})
    return tuple(
        Segment(
            index + 1,
            fields.get(f"segment{index}_name", ""),
            int(fields.get(f"segment{index}_layer", index)),
            int(fields.get(f"segment{index}_labelvalue", 0)) or None,
        )
        for index in found
    )


def _crop(fields: dict[str, str]) -> tuple[Shape | None, Shape | None]:
    offset = [int(index) for index in fields.get("segmentation_referenceimageextentoffset", "").split()]
    geometry = re.search(r"Reference image geometry\|([^|]+);\|", fields.get("segmentation_conversionparameters", ""))
    extent = [int(index) for index in geometry[1].split(";")[-6:]] if geometry else []
    return (
        (offset[2], offset[1], offset[0]) if offset else None,
        shape_of([last - first + 1 for first, last in zip(extent[::2], extent[1::2], strict=True)]) if extent else None,
    )
