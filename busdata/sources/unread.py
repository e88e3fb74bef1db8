"""Files that may hold images, in formats that are not read."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from busdata import kinds
from busdata.findings import Finding
from busdata.names import extension
from busdata.sources.tree import Tree
from busdata.wording import counted

_UNREAD = {
    "DICOM": "dcm dicom ima",
    "NIfTI": "nii",
    "NRRD": "nrrd nhdr",
    "MetaImage": "mha mhd",
    "Analyze": "hdr",
    "raw": "raw zraw",
    "MPEG": "mpg mpeg",
    "NumPy": "npy npz",
    "HDF5": "h5 hdf5",
    "MATLAB": "mat",
    "JPEG 2000": "jp2 j2k",
    "Netpbm": "pbm pgm ppm pnm",
    "archive": "zip rar 7z tar tgz",
} | {name.upper(): name for name in ("mp4", "m4v", "avi", "mov", "mkv", "wmv", "webm", "gif", "webp", "heic", "avif")}
_FIXES = {"archive": "Unpack archives", "raw": "Add their .nhdr or .mhd headers"}
_FORMATS = {suffix: name for name, suffixes in _UNREAD.items() for suffix in suffixes.split()}


def unread_format(tree: Tree, name: str) -> str | None:
    """The format of a file that may hold images but is no picture."""
    suffix = extension(name.lower().removesuffix(".gz"))
    if not suffix.isalpha() and suffix not in _FORMATS:  # scanners name DICOM files IM0001, or by a dotted UID
        with suppress(OSError):
            return "DICOM" if tree.read(name, 132)[128:] == b"DICM" else None
    return _FORMATS.get(suffix)


def unsupported(tree: Tree) -> Iterator[Finding]:
    by_format = defaultdict(list)
    for name in tree.files:
        if kind := unread_format(tree, name):
            by_format[kind].append(name)
    for kind, names in sorted(by_format.items()):
        fix = _FIXES.get(kind, "Export their frames as PNG")
        fix = "Read them with --source folder" if kinds.kind_of(tree, names[0]) else fix
        message = f"{counted(len(names), f'{kind} file')} left out, such as {names[0]}. {fix} to include them."
        yield Finding("unsupported", message, names[0])
