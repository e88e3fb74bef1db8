"""What a name says: the kind of file, and the words in it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile

from busdata.findings import Finding
from busdata.media import kinds
from busdata.sources.tree import Tree
from busdata.wording import counted

IMAGE_EXTENSIONS = frozenset(suffix[1:] for suffix, kind in kinds.KINDS.items() if kind == "picture")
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

IMAGE_WORDS = frozenset({"image", "images", "img", "imgs", "scan", "scans", "frames", "original", "originals"})
IMAGE_WORDS |= {"us", "bus"}  # (breast) ultrasound
MEDIUM_WORDS = IMAGE_WORDS | {"data", "volume", "volumes", "vol", "dicom", "dcm", "slices", "videos", "nifti", "nrrd"}
PART_WORDS = frozenset({"train", "training", "val", "valid", "validation", "trainval", "test", "testing", "tr", "ts"})

_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?i:(?<=images|labels)(?=t[rs]$)|(?<=train)(?=mask|im|label))")
_GROUND_TRUTH = re.compile(r"ground[\W_]*truths?")
_WORD = re.compile(r"[^\W\d_]+|\d+")


def fold(text: str) -> str:
    """One spelling for every letter case, and for accents as macOS and other systems store them."""
    return unicodedata.normalize("NFKC", text).casefold()


def words(text: str) -> tuple[str, ...]:
    """`imagesTr` gives (images, tr), and `Ground Truth_02` gives (gt, 02)."""
    return tuple(_WORD.findall(_GROUND_TRUTH.sub("gt", fold(_JOINT.sub(" ", text)))))


def parent(name: str) -> str:
    return name.rpartition("/")[0]


def ancestors(name: str) -> Iterator[str]:
    """The folders that hold `name`, innermost first, without the root."""
    while name := parent(name):
        yield name


def basename(name: str) -> str:
    return name.rpartition("/")[2]


def stem(name: str) -> str:
    """Without .nii.gz or .seg.nrrd too. The last part of a UID is no extension."""
    base = basename(name)
    if base.count(".") > 1 and kinds.suffix(base):
        return kinds.stem(base)
    return base if extension(base).isdigit() else base.rsplit(".", 1)[0]


def bare(name: str) -> str:
    """The path without its extension."""
    return name[: name.rfind("/") + 1] + stem(name)


def extension(name: str) -> str:
    _, dot, suffix = name.rpartition(".")
    return suffix.lower() if dot and "/" not in suffix else ""


def common_folder(names: Iterable[str]) -> str:
    levels = zip(*(folder.split("/") for folder in set(map(parent, names))), strict=False)
    return "/".join(level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels))


def is_picture(name: str) -> bool:
    """An image or a mask, in a format that is read."""
    return extension(name) in IMAGE_EXTENSIONS


def is_volume(name: str) -> bool:
    return not is_picture(name) and kinds.KINDS.get(kinds.suffix(name)) == "volume"


def is_media(name: str) -> bool:
    """Whether its extension is that of a picture, a DICOM file, a volume or a video."""
    return is_picture(name) or ("." in name and kinds.KINDS.get(kinds.suffix(name)) is not None)


def pictures(tree: Tree) -> list[str]:
    return [name for name in tree.files if is_picture(name)]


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
