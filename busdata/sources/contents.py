"""Sort the files of a tree by what they hold: images, segmentations, formats that are not read, and our own exports."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from busdata.findings import Finding
from busdata.kinds import kind_of
from busdata.media.dicom_header import Header, read_header
from busdata.media.formats import companions
from busdata.media.pixels import Unreadable
from busdata.names import ancestors, basename, extension, is_picture, is_volume
from busdata.sources.tree import Tree
from busdata.wording import counted

SHEET, LEFT_OUT = "samples.csv", "left_out.csv"  # the tables that every export has

_DAMAGED = Header("image")  # it stays an image, so that ingestion says what is wrong with it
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
}
_NAMED_BY_EXTENSION = ("mp4", "m4v", "avi", "mov", "mkv", "wmv", "webm", "gif", "webp", "heic", "avif")
_FORMATS = {suffix: name for name, suffixes in _UNREAD.items() for suffix in suffixes.split()}
_FORMATS |= {suffix: suffix.upper() for suffix in _NAMED_BY_EXTENSION}
_FIXES = {"archive": "Unpack archives", "raw": "Add their .nhdr or .mhd headers"}


@dataclass
class Contents:
    """The image files of a tree, and a finding for those that are left out."""

    images: list[str] = field(default_factory=list)  # and masks, other than DICOM segmentations
    headers: dict[str, Header] = field(default_factory=dict)  # of those images that are DICOM
    segmentations: dict[str, Header] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    def is_still(self, name: str) -> bool:
        if name in self.headers:
            return self.headers[name].frames <= 1
        return is_picture(name)


def holds_images(tree: Tree) -> bool:
    return any(is_picture(name) or kind_of(tree, name) for name in tree.files)


def sort_files(tree: Tree) -> Contents:
    """Sort the files by their extensions, and DICOM files by their headers."""
    contents = Contents()
    voxel_files = _voxel_files(tree)
    unread = []
    without_image = defaultdict(list)
    for name in tree.files:
        if name in voxel_files:
            continue
        kind = "picture" if is_picture(name) else kind_of(tree, name)
        header = header_of(tree, name) if kind == "dicom" else None
        if kind is None:
            unread.append(name)
        elif header is None:
            contents.images.append(name)
        elif header.role == "image":
            contents.images.append(name)
            contents.headers[name] = header
        elif header.role == "segmentation":
            contents.segmentations[name] = header
        else:
            without_image[header.reason].append(name)
    for reason, (first, *others) in without_image.items():
        more = f", like {counted(len(others), 'other file')}" if others else ""
        contents.findings.append(Finding("no-image", f"{first} is {reason}{more}; left out.", first))
    contents.findings += unsupported(Tree(tree.root, tuple(unread)))
    return contents


def header_of(tree: Tree, name: str) -> Header:
    """Read a DICOM file's header. A damaged file gets that of a bare image."""
    try:
        return read_header(tree, name)
    except (Unreadable, OSError):
        return _DAMAGED


def _voxel_files(tree: Tree) -> set[str]:
    """The files in which .nhdr and .mhd headers keep their voxels."""
    files: set[str] = set()
    for name in tree.files:
        if is_volume(name) and extension(name) in ("nhdr", "mhd"):
            with suppress(Unreadable, OSError):
                files.update(companions(tree, name))
    return files


def unread_format(tree: Tree, name: str) -> str | None:
    """The format of a file that may hold images but is no picture."""
    suffix = extension(name.lower().removesuffix(".gz"))
    if not suffix.isalpha() and suffix not in _FORMATS:  # scanners name DICOM files IM0001, or by a dotted UID
        with suppress(OSError):
            return "DICOM" if tree.read(name, 132)[128:] == b"DICM" else None
    return _FORMATS.get(suffix)


def unsupported(tree: Tree) -> Iterator[Finding]:
    """A finding for each format that may hold images, in a tree of files that were left out."""
    by_format = defaultdict(list)
    for name in tree.files:
        kind = unread_format(tree, name)
        if kind:
            by_format[kind].append(name)
    for kind, names in sorted(by_format.items()):
        if kind_of(tree, names[0]):
            fix = "Read them with --source folder"
        else:
            fix = _FIXES.get(kind, "Export their frames as PNG")
        message = f"{counted(len(names), f'{kind} file')} left out, such as {names[0]}. {fix} to include them."
        yield Finding("unsupported", message, names[0])


def exported_files(tree: Tree) -> set[str]:
    """The files that lie in one of our own exports. Their names are made up, and tell no more than its sheet does."""
    roots = set()
    for name in tree.files:
        if basename(name) == LEFT_OUT:
            folder = name.removesuffix(LEFT_OUT)
            if folder + SHEET in tree.files:
                roots.add(folder.rstrip("/"))
    if not roots:
        return set()
    return {name for name in tree.files if not roots.isdisjoint(("", *ancestors(name)))}
