"""Read NRRD volumes, attached or detached, and 3D Slicer's segmentations."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import takewhile

import numpy as np

from busdata.arrays import Floats, Mask
from busdata.kinds import Files
from busdata.media.pixels import Misfit, Pixels, Unreadable, decoding
from busdata.media.placement import Grid, Marks, place_on_image
from busdata.media.segments import Segment, choose, marked_frames
from busdata.media.stack import Pose, Shape, Stack, StackSpacing, true_spacing
from busdata.media.volume import Encoding, Voxels, detached, header_lines, shape_of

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
    """An opened file: a volume or, if it has segments, one of Slicer's segmentations."""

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
        fields = {}
        for line in takewhile(bool, lines):
            if ":" in line and not line.startswith("#"):
                key, value = re.split(":=?", line, maxsplit=1)
                fields[key.replace(" ", "").lower()] = value.strip()
        for key in ("type", "sizes", "encoding"):
            if key not in fields:
                raise Unreadable(f"it is cut short or damaged (its header gives no {key})")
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
    spacing, pose = _geometry(fields, sizes, directions, first, voxels.shape[0])
    offset, drawn_on = _crop(fields)
    return Nrrd(Stack(voxels.shape, voxels.read, spacing, pose), voxels, segments, offset, drawn_on)


def _geometry(
    fields: dict[str, str], sizes: list[int], directions: list[Floats], first: int, frames: int
) -> tuple[StackSpacing, Pose | None]:
    """Find the spacing and the pose, from the axis `first` on."""
    if directions:
        lengths = [float(np.linalg.norm(step)) for step in directions[first:]]
        units = _units(fields.get("spaceunits", ""))[:1] * 3
    else:
        lengths = [abs(float(length)) for length in fields.get("spacings", "").split()[first:]]
        units = _units(fields.get("units", ""))[first:]
    has_slices = len(sizes) > first + 2 and sizes[first + 2] > 1
    lengths = lengths[: 3 if has_slices else 2]
    # Each is padded to three axes, and turned so that the slowest is first.
    spacing = true_spacing([*lengths, 0, 0, 0][2::-1], [*units, 1, 1, 1][2::-1])
    return spacing, _pose(fields, directions[first : first + 3], units[0] if units else 1, frames)


def _has_channels(fields: dict[str, str], sizes: list[int]) -> bool:
    """Whether the first axis holds channels. Three axes may be one colour picture or a grey volume."""
    kind = fields.get("kinds", "domain").split()[0].lower()
    return len(sizes) > 2 and (kind not in SPATIAL_KINDS or fields.get("spacedirections", "").startswith("none"))


def _type(name: str) -> str:
    """Translate any of NRRD's names for a type into NumPy's."""
    bare = re.sub(r"\bunsigned |\bsigned | int$|_t$| |^u(?=[csl])", "", name)
    code = C_TYPES.get(bare, bare)
    if not re.fullmatch(r"[if][1248]|u?int(8|16|32|64)", code):
        raise Unreadable(f"its voxels are of the type {name}, which is no number")
    return code.replace("i", "u") if name.startswith("u") and bare in C_TYPES else code


def _vector(text: str) -> Floats:
    return np.array([] if text == "none" else text.strip("()").split(","), float)


def _units(text: str) -> list[float]:
    """Give the mm in each unit. An unknown unit, such as a pixel or a second, has 0, and so gives no spacing."""
    return [MILLIMETRES.get(unit.strip('"').lower(), 0) for unit in text.split()]


def _pose(fields: dict[str, str], directions: list[Floats], unit: float, frames: int) -> Pose | None:
    if [len(step) for step in directions] != [3, 3, 3]:
        return None
    space = fields.get("space", "").lower()
    if "-" in space:
        space = "".join(word[0] for word in space.split("-"))
    signs = SPACES.get(space, SPACES["lps"])
    to_patient = np.multiply(signs, unit)
    origin = _vector(fields.get("spaceorigin", "(0,0,0)"))
    return Pose.regular(np.array(directions[::-1]) * to_patient, origin * to_patient, frames)


def _segments(fields: dict[str, str]) -> tuple[Segment, ...]:
    """List Slicer's segments. Older files give each a layer of its own, and no label value."""
    indices = set()
    for key in fields:
        match = re.fullmatch(r"segment(\d+)_(name|id)", key)
        if match:
            indices.add(int(match[1]))
    segments = []
    for index in sorted(indices):
        name = fields.get(f"segment{index}_name", "")
        layer = int(fields.get(f"segment{index}_layer", index))
        value = int(fields.get(f"segment{index}_labelvalue", 0))
        segments.append(Segment(index + 1, name, layer, value or None))
    return tuple(segments)


def _crop(fields: dict[str, str]) -> tuple[Shape | None, Shape | None]:
    """Find a segmentation's offset in the volume on which it was drawn, and that volume's shape."""
    stated = [int(index) for index in fields.get("segmentation_referenceimageextentoffset", "").split()]
    geometry = re.search(r"Reference image geometry\|([^|]+);\|", fields.get("segmentation_conversionparameters", ""))
    extent = [int(index) for index in geometry[1].split(";")[-6:]] if geometry else []
    offset = (stated[2], stated[1], stated[0]) if stated else None
    if not extent:
        return offset, None
    sizes = [last - first + 1 for first, last in zip(extent[::2], extent[1::2], strict=True)]
    return offset, shape_of(sizes)


def slicer_marks(nrrd: Nrrd, image: Grid, segment: str | None) -> Marks:
    """Read the chosen segments of a Slicer segmentation, and place them on their image."""
    chosen = choose(nrrd.segments, segment)
    with decoding():
        marks = Marks.gather((index, _union(frame, chosen)) for index, frame in marked_frames(nrrd.stack))
    grid = Grid(nrrd.stack.shape, nrrd.stack.pose)
    if not marks.box.size and grid.shape == (1, 1, 1):  # how Slicer saves segments in which nothing is drawn
        return marks
    if image.pose or grid.shape == image.shape or not nrrd.offset or not (nrrd.drawn_on or any(nrrd.offset)):
        return place_on_image(marks, grid, image, cropped=True)
    # The image has no geometry, so only the offset can place the cropped segmentation.
    marks = Marks(marks.box, marks.corner + nrrd.offset)
    if nrrd.drawn_on not in (None, image.shape):
        raise Misfit(f"it was drawn on a volume of {Grid(nrrd.drawn_on)}, but its image is {image}")
    if not marks.within(image.shape):
        raise Misfit(f"it is {Grid(grid.shape)} from voxel {nrrd.offset[::-1]}, but its image is only {image}")
    return marks


def _union(frame: Pixels, segments: Sequence[Segment]) -> Mask:
    layers = np.atleast_3d(frame)
    masks = []
    for segment in segments:
        layer = layers[..., segment.layer]
        masks.append(layer == segment.value if segment.value else layer > 0)
    union: Mask = reduce(np.logical_or, masks)
    return union.view(np.uint8)
