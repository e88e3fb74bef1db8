"""What a name says: the kind of file, and the words in it."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import takewhile

from busdata import kinds

IMAGE_EXTENSIONS = frozenset(suffix[1:] for suffix, kind in kinds.KINDS.items() if kind == "picture")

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
