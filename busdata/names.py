"""The one vocabulary: the words for parts, patients and gaps, and how a name or an id is taken apart."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from hashlib import sha256
from itertools import takewhile

from busdata import kinds

IMAGE_EXTENSIONS = frozenset(suffix[1:] for suffix, kind in kinds.KINDS.items() if kind == "picture")
_PICTURE_SUFFIXES = tuple(f".{extension}" for extension in IMAGE_EXTENSIONS)

IMAGE_WORDS = frozenset({"image", "images", "img", "imgs", "scan", "scans", "frames", "original", "originals"})
IMAGE_WORDS |= {"us", "bus"}  # (breast) ultrasound
MEDIUM_WORDS = IMAGE_WORDS | {"data", "volume", "volumes", "vol", "dicom", "dcm", "slices", "videos", "nifti", "nrrd"}

# The words for each part: first those that mean nothing else in any path, then those that do so only in a split.
_PARTS = {
    "train": ("train training trainval tr", "trainset trn entrenamiento treino treinamento entrainement 训练 训练集"),
    "val": ("val valid validation", "validate validating valset dev development tune tuning validacion 验证 验证集"),
    "test": ("test testing ts", "testset tst holdout heldout prueba teste 测试 测试集"),
    "excluded": ("", "excluded exclude ignore ignored unused skip skipped drop dropped removed discard discarded"),
}
PART_WORDS = frozenset(word for anywhere, _ in _PARTS.values() for word in anywhere.split())
PART_OF_WORD = {word: part for part, spellings in _PARTS.items() for word in " ".join(spellings).split()}
VAGUE_PARTS = {"eval": "val", "evaluation": "val", "external": "test"}  # they name a part only where no other word does
NNUNET_CHANNEL = "_0000"  # ends the name of an nnU-Net image, but not that of its case, its mask or its prediction

PATIENT_WORDS = frozenset({"patient", "subject", "case", "pat", "pt", "p", "sub", "subj", "id", "mrn", "pid"})
PATIENT_WORDS |= {"volunteer", "participant", "person", "woman", "anon", "paciente", "paziente", "patientin", "患者"}

VERY_LONG = 7  # digits after any zeros, which no counter or site's code reaches
_LONGEST_PREFIX = 4  # letters before a hospital's number

_GAPS = {"", "na", "nan", "null", "none", "nil", "missing", "unknown", "unk", "notavailable", "notapplicable", "tbd"}
_GAPS |= {"anonymous", "anonymized", "anonymised", "anon"}
_STAND_INS = _GAPS | {"deidentified", "removed", "redacted", "no", "default", "dummy", "test", "anonym"}
_PLACEHOLDER = re.compile(rf"({'|'.join(sorted(_STAND_INS))}|xx+)(patient)?(id|name)?")
_SPREADSHEET_ERROR = re.compile(r"#(REF|VALUE|NAME|NUM|DIV/0)[!?]")
_ID_PIECE = re.compile(r"\d+|[^\W\d_]+|[^\w\s-]")
_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?i:(?<=images|labels)(?=t[rs]$)|(?<=train)(?=mask|im|label))")
_GROUND_TRUTH = re.compile(r"ground[\W_]*truths?")
_UMLAUT = re.compile(r"(?<=[aou])e")  # as it is spelt out in Mueller
_WORD = re.compile(r"[^\W\d_]+|\d+")


def fold(text: str) -> str:
    """One spelling for every letter case, and for accents as macOS and other systems store them."""
    return unicodedata.normalize("NFKC", text).casefold()


def words(text: str) -> tuple[str, ...]:
    """`imagesTr` gives (images, tr), and `Ground Truth_02` gives (gt, 02)."""
    return tuple(_WORD.findall(_GROUND_TRUTH.sub("gt", fold(_JOINT.sub(" ", text)))))


def is_gap(text: str) -> bool:
    """Whether a cell says nothing, as a blank, `N/A`, `unknown` and `#REF!` do."""
    return _letters_and_digits(text) in _GAPS or _SPREADSHEET_ERROR.match(text) is not None


def is_placeholder(text: str) -> bool:
    """Whether an id or a name stands for nobody, as a gap, `Anonymous Patient` and `REDACTED` do."""
    return is_gap(text) or _PLACEHOLDER.fullmatch(_letters_and_digits(text)) is not None


def _letters_and_digits(text: str) -> str:
    return "".join(filter(str.isalnum, text)).lower()


def exact_id(text: str) -> str:
    """One spelling for `Patient 1` and `patient_1`, and for `1` and `1.0` as pandas writes it."""
    return " ".join(_ID_PIECE.findall(fold(text).removesuffix(".0")))


@lru_cache(maxsize=65536)
def loose_id(text: str) -> str:
    """As `exact_id`, but without leading zeros and words for "patient": `P007`, `Patient 7` and `7` are one id.

    A hospital's long number is the same however it is dressed: `H7744101`, `774-41-01` and `7744101` are one id too.
    """
    pieces: list[str] = []
    for piece in exact_id(text).split():
        while piece.isdigit() and pieces and pieces[-1] in PATIENT_WORDS:
            pieces.pop()
        pieces.append(piece)
    has_prefix = len(pieces) == 2 and pieces[0].isalpha() and len(pieces[0]) <= _LONGEST_PREFIX
    number = "".join(pieces[1:] if has_prefix else pieces).lstrip("0")
    if number.isdigit() and len(number) >= VERY_LONG:
        return number
    return " ".join(piece.lstrip("0") or "0" for piece in pieces)


def person_digest(name: str, born: str) -> str | None:
    """One text for a name and a birth date, however they are written. None unless both are given.

    `born` is YYYYMMDD, but the month and the day may be swapped. Of `Family^Given^Middle^Title`, only the family
    name, the first given name and any numbers count.
    """
    unaccented = "".join(mark for mark in unicodedata.normalize("NFKD", fold(name)) if not unicodedata.combining(mark))
    family, given, *others = (_WORD.findall(part) for part in f"{_UMLAUT.sub('', unaccented)}^".split("^"))
    numbers = [word for part in (given[1:], *others) for word in part if word.isdigit()]
    if all(map(is_placeholder, _WORD.findall(name))) or not born.strip("0"):
        return None
    date = [born[2:4], *sorted([born[4:6], born[6:8]])]
    return sha256(" ".join([*sorted([*family, *given[:1], *numbers]), *date]).encode()).hexdigest()


def as_path(text: str) -> str:
    """A path from any system, as POSIX."""
    return "/".join(part for part in text.replace("\\", "/").split("/") if part not in ("", ".", ".."))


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
    return name.lower().endswith(_PICTURE_SUFFIXES)


def is_volume(name: str) -> bool:
    return not is_picture(name) and kinds.KINDS.get(kinds.suffix(name)) == "volume"


def is_media(name: str) -> bool:
    """Whether its extension is that of a picture, a DICOM file, a volume or a video."""
    return is_picture(name) or ("." in name and kinds.KINDS.get(kinds.suffix(name)) is not None)
