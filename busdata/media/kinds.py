"""What kind of file a name stands for. Nothing here decodes, or imports a decoder."""

from __future__ import annotations

import posixpath
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from busdata.media.clip import Files

Kind = Literal["picture", "dicom", "volume", "video"]

KINDS: dict[str, Kind | None] = {
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff"), "picture"),
    **dict.fromkeys((".dcm", ".dicom"), "dicom"),
    **dict.fromkeys((".nrrd", ".seg.nrrd", ".nhdr", ".seg.nhdr", ".nii", ".nii.gz", ".mha", ".mhd"), "volume"),
    **dict.fromkeys((".mp4", ".m4v", ".mov", ".avi", ".mkv"), "video"),
    **dict.fromkeys((".csv", ".tsv", ".xlsx", ".txt", ".json", ".xml", ".md", ".pdf", ".zip", ".raw", ".zraw"), None),
}
DOUBLE_SUFFIXES = (".nii.gz", ".seg.nrrd", ".seg.nhdr")
# The tags with which a DICOM file begins when it has no preamble.
FIRST_TAGS = (b"\2\0\0\0", b"\2\0\1\0", b"\x08\0\0\0", b"\x08\0\5\0", b"\x08\0\x08\0", b"\x08\0\x16\0")


def kind_of(files: Files, name: str) -> Kind | None:
    """By its extension. DICOM files often have none, or a UID for a name, and are then known by their first bytes."""
    if known := suffix(name):
        return KINDS[known]
    try:
        with files.open(name) as file:
            return "dicom" if is_dicom(file.read(132)) else None
    except OSError:
        return None


def is_dicom(start: bytes) -> bool:
    """`start` is a file's first 132 bytes."""
    first_value_is_short = start[4:6] in (b"UL", b"OB", b"CS", b"UI") or (any(start[4:5]) and not any(start[5:8]))
    return start[128:132] == b"DICM" or (start[:4] in FIRST_TAGS and first_value_is_short)


def suffix(name: str) -> str:
    """The extension in lower case, such as ".nii.gz", or "" where it is none that is known."""
    lower = name.lower()
    last = next(filter(lower.endswith, DOUBLE_SUFFIXES), posixpath.splitext(lower)[1])
    return last if last in KINDS else ""


def stem(name: str) -> str:
    """The name without its folders and its known extension. The last part of a UID is no extension."""
    base = posixpath.basename(name)
    return base[: len(base) - len(suffix(base))]
