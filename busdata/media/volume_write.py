"""Write masks as a NRRD, NIfTI or MetaImage volume that lies on the files from which their frames came.

Masks are given as `open_frames` gives the frames, and written one at a time. Of a header, only the geometry is copied.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import repeat, takewhile
from pathlib import Path
from typing import IO

import numpy as np
from isal import igzip, isal_zlib

from busdata.arrays import Floats, Mask
from busdata.kinds import Files, kind_of, suffix
from busdata.media.formats import METAIMAGE, NRRD, grid_of, open_volume
from busdata.media.metaimage import header_fields
from busdata.media.nrrd import open_nrrd
from busdata.media.placement import SLACK
from busdata.media.stack import AS_STORED, Order, Shape, parse_axes, reordered
from busdata.media.volume import header_lines

# In the order in which NRRD needs them: a space before what lies in it.
NRRD_SPACE = ("space", "space dimension", "space units", "space origin")
NRRD_AXES = (
    *("sizes", "space directions", "spacings", "thicknesses", "axis mins", "axis maxs"),
    *("centers", "centerings", "units", "kinds"),
)
NRRD_VALUE = re.compile(r'\(.*?\)|".*?"|\S+')
METAIMAGE_GEOMETRY = (
    *("NDims", "TransformMatrix", "Offset", "CenterOfRotation", "AnatomicalOrientation", "DimSize"),
    *("ElementSpacing", "ElementSize", "DistanceUnits", "Kinds", "UltrasoundImageOrientation"),
)
NIFTI_GEOMETRY = (
    *("dim", "pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)
DETACHED = {".nhdr": ".raw.gz", ".mhd": ".zraw"}
LEVEL = 1  # of compression: masks are mostly zeros, which the quickest level packs well
DIGITS = 20  # kept free in a header for a length that is known only at the end


def write_volume(path: Path, masks: Iterable[Mask], files: Files, name: str, axes: str | None) -> None:
    """Write masks of 0 and 1 in the format and the geometry of the volume `name`."""
    stored = _as_stored(masks, open_volume(files, name).shape, parse_axes(axes))
    if suffix(name).endswith(NRRD):
        _write_nrrd(path, stored, _nrrd_geometry(files, name))
    elif suffix(name).endswith(METAIMAGE):
        _write_metaimage(path, stored, files, name)
    else:
        _write_nifti(path, stored, files, name)


def voxels_of(path: Path) -> Path:
    """The file into which the voxels of the volume at `path` are written."""
    return path.with_suffix(DETACHED.get(path.suffix.lower(), path.suffix))


@dataclass(frozen=True)
class Overlay:
    """The even grid of frames whose own format holds no mask: DICOM slices, or a DICOM or TIFF file of several."""

    shape: Shape
    steps: Floats  # from one frame, row and column to the next, in DICOM's patient coordinates
    origin: Floats

    @classmethod
    def of_file(cls, files: Files, name: str) -> "Overlay | None":
        """Find the grid of one file, or None if its frames' positions fit no even grid.

        Frames without positions have their spacing, or else 1.
        """
        grid, sources = grid_of(files, [name])
        if grid.pose:
            return cls._through(grid.shape, grid.pose.steps, grid.pose.corners, range(grid.shape[0]))
        lengths = [1.0] * 3
        if sources:
            from busdata.media.dicom import open_dicom

            lengths = [length or 1.0 for length in open_dicom(files, name, sources[0]).spacing]
        return cls(grid.shape, np.diag(lengths[::-1])[::-1], np.zeros(3))

    @classmethod
    def of_slices(cls, files: Files, slices: Mapping[str, int]) -> "Overlay | None":
        """Find the even grid that the positions of `slices` fit, if any. Their rising indices may have gaps."""
        if len(slices) < 2 or any(kind_of(files, name) != "dicom" for name in slices):
            return None
        grid, _ = grid_of(files, list(slices))
        if grid.pose is None:
            return None
        return cls._through(grid.shape, grid.pose.steps, grid.pose.corners, slices.values())

    @classmethod
    def _through(cls, shape: Shape, steps: Floats, corners: Floats, indices: Iterable[int]) -> "Overlay | None":
        """Fit an even grid through frames with these `corners` and `indices`."""
        places = np.array(list(indices))
        places -= places[0]
        steps = np.vstack([(corners[-1] - corners[0]) / places[-1], steps[1:]])
        astray = corners - corners[0] - places[:, None] * steps[0]
        if not np.linalg.det(steps) or np.abs(astray @ np.linalg.inv(steps)).max() > SLACK:
            return None
        return cls((int(places[-1]) + 1, shape[1], shape[2]), steps, corners[0])

    def write(self, path: Path, masks: Iterable[tuple[int, Mask]], axes: str | None = None) -> None:
        """Write masks on this grid as NRRD. They come with their rising places, and the other frames are empty."""
        order = parse_axes(axes)
        frames = _filled(masks, reordered(self.shape, order))
        geometry = {
            "dimension": "3",
            "space": "left-posterior-superior",
            "space origin": _nrrd_vector(self.origin),
            "sizes": " ".join(map(str, self.shape[::-1])),
            "space directions": " ".join(map(_nrrd_vector, self.steps[::-1])),
            "kinds": "domain domain domain",
        }
        _write_nrrd(path, _as_stored(frames, self.shape, order), geometry)


def _filled(masks: Iterable[tuple[int, Mask]], shape: Shape) -> Iterator[Mask]:
    """Yield a mask for every frame: an empty one where none is given."""
    empty = np.zeros(shape[1:], np.uint8)
    given = 0
    for place, mask in masks:
        yield from repeat(empty, place - given)
        yield mask
        given = place + 1
    yield from repeat(empty, shape[0] - given)


def _as_stored(masks: Iterable[Mask], shape: Shape, order: Order) -> Iterator[Mask]:
    """Undo `Stack.clip`. Masks that cut across the stored frames are all held, at a bit for each voxel."""
    sweep, depth, lateral = order if shape[0] > 1 else AS_STORED
    if depth > lateral:
        masks = map(np.transpose, masks)
    if sweep == 0:
        yield from masks
        return
    width = shape[3 - sweep]
    bits = np.zeros((shape[0], shape[sweep], (width + 7) // 8), np.uint8)
    for index, mask in enumerate(masks):
        bits[:, index] = np.packbits(mask, axis=1)
    for packed in bits:
        frame = np.unpackbits(packed, axis=1, count=width)
        yield frame if sweep == 1 else frame.T


def _nrrd_vector(vector: Floats) -> str:
    numbers = [str(float(value) + 0) for value in vector]  # adding 0 clears the sign of −0.0
    return f"({','.join(numbers)})"


def _nrrd_geometry(files: Files, name: str) -> dict[str, str]:
    """Copy the fields of geometry from a NRRD header, without the axis of a voxel's colours."""
    first = int(open_nrrd(files, name).voxels.channels > 1)
    fields = {}
    with files.open(name) as file:
        for line in takewhile(bool, header_lines(file)):
            key, _, value = line.partition(":")
            if not value.startswith("="):  # such a line is free text, and no field
                fields[key.replace(" ", "").lower()] = value.strip()
    stated = {}
    for key in NRRD_SPACE + NRRD_AXES:
        value = fields.get(key.replace(" ", ""), "")
        if value and key in NRRD_AXES:
            stated[key] = " ".join(NRRD_VALUE.findall(value)[first:])
        elif value:
            stated[key] = value
    return {"dimension": str(len(stated["sizes"].split())), **stated}


def _write_nrrd(path: Path, masks: Iterable[Mask], geometry: Mapping[str, str]) -> None:
    voxels = voxels_of(path)
    fields = {"type": "uint8", **geometry, "encoding": "gzip"}
    if voxels != path:
        fields["data file"] = f"./{voxels.name}"
    lines = "".join(f"{key}: {value}\n" for key, value in fields.items())
    with path.open("xb") as file:
        file.write(f"NRRD0004\n{lines}\n".encode())
    with voxels.open("ab" if voxels == path else "xb") as file, _gzip(file) as packed:
        packed.writelines(mask.tobytes() for mask in masks)


def _write_metaimage(path: Path, masks: Iterable[Mask], files: Files, name: str) -> None:
    with files.open(name) as source:
        stated = header_fields(source)
    voxels = voxels_of(path)

    def header(length: int) -> bytes:
        fields = {
            "ObjectType": "Image",
            **{key: stated[key] for key in METAIMAGE_GEOMETRY if key in stated},
            "BinaryData": "True",
            "BinaryDataByteOrderMSB": "False",
            "CompressedData": "True",
            "CompressedDataSize": f"{length:<{DIGITS}}",
            "ElementType": "MET_UCHAR",
            "ElementDataFile": "LOCAL" if voxels == path else voxels.name,
        }
        return "".join(f"{key} = {value}\n" for key, value in fields.items()).encode()

    with path.open("xb") as file:
        file.write(header(0))
    packer = isal_zlib.compressobj(LEVEL)
    with voxels.open("ab" if voxels == path else "xb") as file:
        length = 0
        for mask in masks:
            length += file.write(packer.compress(mask.tobytes()))
        length += file.write(packer.flush())
    with path.open("rb+") as start:
        start.write(header(length))


def _write_nifti(path: Path, masks: Iterable[Mask], files: Files, name: str) -> None:
    from busdata.media.nifti import read_header

    with files.open(name) as source:
        stated, _ = read_header(source)
    header = type(stated)()
    header.set_data_dtype("uint8")
    for field in NIFTI_GEOMETRY:
        header[field] = stated[field]
    compressed = suffix(path.name) == ".nii.gz"
    with path.open("xb") as raw, _gzip(raw) if compressed else raw as file:
        header.write_to(file)
        file.writelines(mask.tobytes() for mask in masks)


def _gzip(file: IO[bytes]) -> IO[bytes]:
    """Compress into `file` with no name and no time, so that the same masks give the same bytes."""
    return igzip.IGzipFile("", "wb", LEVEL, file, mtime=0)  # type: ignore[no-untyped-call, return-value]
