"""Read MetaImage volumes: .mha, and .mhd with its file of voxels."""

from typing import IO

import numpy as np

from busdata.kinds import Files
from busdata.media.pixels import Unreadable, decoding
from busdata.media.stack import Pose, Stack, true_spacing
from busdata.media.volume import Encoding, Voxels, detached, header_lines, shape_of

TYPES = {
    **{"CHAR": "i1", "SHORT": "i2", "INT": "i4", "LONG": "i4", "LONG_LONG": "i8", "FLOAT": "f4", "DOUBLE": "f8"},
    **{"UCHAR": "u1", "USHORT": "u2", "UINT": "u4", "ULONG": "u4", "ULONG_LONG": "u8"},
}
SYNONYMS = {
    **dict.fromkeys(("Origin", "Position"), "Offset"),
    **dict.fromkeys(("Rotation", "Orientation"), "TransformMatrix"),
    "ElementByteOrderMSB": "BinaryDataByteOrderMSB",
}
MILLIMETRES = {"um": 0.001, "cm": 10}


def open_metaimage(files: Files, name: str) -> tuple[Stack, Voxels]:
    """Open a volume. Give its frames, and where their voxels are."""
    with files.open(name) as file, decoding():
        fields = header_fields(file)
        voxels = _voxels(files, name, fields, file.tell())
        unit = MILLIMETRES.get(fields.get("DistanceUnits", ""), 1)
        stated = fields.get("ElementSpacing", fields.get("ElementSize", "1 1 1"))
        lengths = np.array([*stated.split(), 0][2::-1], float)  # the slowest first; a picture has no third
        pose = None
        cosines = np.array(fields.get("TransformMatrix", "").split(), float)
        if len(cosines) == 9:
            steps = cosines.reshape(3, 3)[::-1] * lengths[:, None]
            origin = np.array(fields.get("Offset", "0 0 0").split(), float)
            pose = Pose.regular(steps * unit, origin * unit, voxels.shape[0])
        if voxels.shape[0] == 1 or (lengths[0] == 1 and fields.get("Kinds", "").endswith("list")):
            lengths[0] = 0
        return Stack(voxels.shape, voxels.read, true_spacing(lengths, [unit] * 3), pose), voxels


def header_fields(file: IO[bytes]) -> dict[str, str]:
    """Read the header's fields under their usual names, and leave the file where it ends."""
    fields = {}
    for line in filter(None, header_lines(file)):
        key, equals, value = map(str.strip, line.partition("="))
        if not equals:
            break
        fields[SYNONYMS.get(key, key)] = value
        if key == "ElementDataFile" and {"DimSize", "ElementType"} <= fields.keys():
            return fields
    raise Unreadable("it has no whole MetaImage header" if file.tell() else "the file is empty")


def _voxels(files: Files, name: str, fields: dict[str, str], start: int) -> Voxels:
    def says(key: str, default: str = "False") -> bool:
        return fields.get(key, default).lower() in ("true", "1")

    code = TYPES.get(fields["ElementType"].removeprefix("MET_").removesuffix("_ARRAY"))
    channels = int(fields.get("ElementNumberOfChannels", 1))
    if code is None or channels > 4:
        raise Unreadable(f"its voxels are {channels} × {fields['ElementType']}, which is neither grey nor colour")
    local = fields["ElementDataFile"].upper() == "LOCAL"
    encoding: Encoding = "text"
    if says("CompressedData"):
        encoding = "zlib"
    elif says("BinaryData", "True"):
        encoding = "raw"
    return Voxels(
        files,
        name if local else detached(files, name, fields["ElementDataFile"]),
        shape_of([int(size) for size in fields["DimSize"].split()]),
        np.dtype(code).newbyteorder(">" if says("BinaryDataByteOrderMSB") else "<"),
        encoding,
        channels,
        start=start if local else 0,
        skip=int(fields.get("HeaderSize", 0)) if encoding == "raw" else 0,
    )
