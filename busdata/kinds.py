"""What kind of file a name stands for. Nothing here decodes, or imports a decoder."""

import posixpath
import re
from typing import IO, Literal, Protocol

Kind = Literal["picture", "dicom", "volume", "video"]

KINDS: dict[str, Kind | None] = {
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".tif", ".tiff"), "picture"),
    **dict.fromkeys((".dcm", ".dicom"), "dicom"),
    **dict.fromkeys((".nrrd", ".seg.nrrd", ".nhdr", ".seg.nhdr", ".nii", ".nii.gz", ".mha", ".mhd"), "volume"),
    **dict.fromkeys((".mp4", ".m4v", ".mov", ".avi", ".mkv"), "video"),
    **dict.fromkeys((".csv", ".tsv", ".xlsx", ".txt", ".json", ".xml", ".md", ".pdf", ".zip", ".raw", ".zraw"), None),
}
DOUBLE_SUFFIXES = (".nii.gz", ".seg.nrrd", ".seg.nhdr")
# Without a preamble, a file begins with an early tag of group 2 or 8, and then its type or its short length.
FIRST_TAG = re.compile(rb"[\x02\x08]\0[\0-\x20]\0(UL|OB|CS|UI|SH|[\x01-\xff]\0\0\0)")


class Files(Protocol):
    """A dataset's files by their POSIX names, in a folder or in an archive."""

    @property
    def files(self) -> tuple[str, ...]: ...

    def open(self, name: str) -> IO[bytes]: ...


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
    return start[128:132] == b"DICM" or bool(FIRST_TAG.match(start))


def suffix(name: str) -> str:
    """The extension in lower case, such as ".nii.gz", or "" where it is none that is known."""
    lower = name.lower()
    last = next(filter(lower.endswith, DOUBLE_SUFFIXES), posixpath.splitext(lower)[1])
    return last if last in KINDS else ""


def stem(name: str) -> str:
    """The name without its folders and its known extension. The last part of a UID is no extension."""
    base = posixpath.basename(name)
    return base[: len(base) - len(suffix(base))]
