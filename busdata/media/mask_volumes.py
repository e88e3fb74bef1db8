"""Write masks as a NRRD, NIfTI or MetaImage volume, a frame at a time. Of a header, only the geometry is copied."""

import re
from collections.abc import Iterable, Mapping
from itertools import takewhile
from pathlib import Path
from typing import IO

from isal import igzip, isal_zlib

from busdata.arrays import Floats, Mask
from busdata.kinds import Files, suffix
from busdata.media.metaimage import header_fields
from busdata.media.nrrd import open_nrrd
from busdata.media.stack import Shape
from busdata.media.volumes import METAIMAGE, NRRD
from busdata.media.voxels import header_lines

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


def write_like(path: Path, masks: Iterable[Mask], files: Files, name: str) -> None:
    """In the format and the geometry of the volume `name`. `masks` are in the order in which it stores its frames."""
    if suffix(name).endswith(NRRD):
        _write_nrrd(path, masks, _nrrd_geometry(files, name))
    elif suffix(name).endswith(METAIMAGE):
        _write_metaimage(path, masks, files, name)
    else:
        _write_nifti(path, masks, files, name)


def write_placed(path: Path, masks: Iterable[Mask], shape: Shape, steps: Floats, origin: Floats) -> None:
    """As NRRD. `steps` lead from one frame, row and column to the next, in DICOM's patient coordinates."""

    def point(vector: Floats) -> str:
        return f"({','.join(str(float(value) + 0) for value in vector)})"

    geometry = {
        "dimension": "3",
        "space": "left-posterior-superior",
        "space origin": point(origin),
        "sizes": " ".join(map(str, shape[::-1])),
        "space directions": " ".join(map(point, steps[::-1])),
        "kinds": "domain domain domain",
    }
    _write_nrrd(path, masks, geometry)


def voxels_of(path: Path) -> Path:
    """The file into which the voxels of the volume at `path` are written."""
    return path.with_suffix(DETACHED.get(path.suffix.lower(), path.suffix))


def _nrrd_geometry(files: Files, name: str) -> dict[str, str]:
    """Without the axis of a voxel's colours."""
    first = int(open_nrrd(files, name).voxels.channels > 1)
    with files.open(name) as file:
        pairs = [line.partition(":") for line in takewhile(bool, header_lines(file))]
    fields = {key.replace(" ", "").lower(): value.strip() for key, _, value in pairs if not value.startswith("=")}
    stated = {key: value for key in NRRD_SPACE + NRRD_AXES if (value := fields.get(key.replace(" ", "")))}
    stated |= {key: " ".join(NRRD_VALUE.findall(stated[key])[first:]) for key in stated.keys() & NRRD_AXES}
    return {"dimension": str(len(stated["sizes"].split())), **stated}


def _write_nrrd(path: Path, masks: Iterable[Mask], geometry: Mapping[str, str]) -> None:
    voxels = voxels_of(path)
    fields = {"type": "uint8", **geometry, "encoding": "gzip"}
    if voxels != path:
        fields["data file"] = f"./{voxels.name}"
    with path.open("xb") as file:
        file.write("".join(["NRRD0004\n", *(f"{key}: {value}\n" for key, value in fields.items()), "\n"]).encode())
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
        length = sum(file.write(packer.compress(mask.tobytes())) for mask in masks) + file.write(packer.flush())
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
    with path.open("xb") as raw, _gzip(raw) if suffix(path.name) == ".nii.gz" else raw as file:
        header.write_to(file)
        file.writelines(mask.tobytes() for mask in masks)


def _gzip(file: IO[bytes]) -> IO[bytes]:
    """With no name and no time, so that the same masks give the same bytes."""
    return igzip.IGzipFile("", "wb", LEVEL, file, mtime=0)  # type: ignore[no-untyped-call, return-value]
