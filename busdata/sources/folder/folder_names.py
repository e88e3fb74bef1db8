"""Whom a folder's name may mean, once the words that tell of something else are taken out."""

import re
from functools import lru_cache
from string import ascii_lowercase

from busdata.names import IMAGE_EXTENSIONS, PART_WORDS, fold, words
from busdata.sources.folder.owners import HOSPITAL_NUMBER, OCCASION, OCCASIONS, PATIENT
from busdata.sources.folder.paths import PATIENT_WORDS, is_case, side_and_view
from busdata.sources.labels import LABEL_WORDS, label_of
from busdata.sources.mask_names import ANATOMY_WORDS, MASK_WORDS

_COLLECTIONS = frozenset(
    """site center centre hospital clinic scanner vendor shard batch chunk part fold split set dataset class
    type grade category birads rads tirads""".split()  # noqa: SIM905
)
_CLASSES = frozenset(
    """cyst cysts cystic solid fibroadenoma carcinoma idc ilc dcis invasive ductal lobular lipoma papilloma mastitis
    abscess abnormal suspicious positive negative pos neg yes no non not unknown others lesions mass masses tumors
    nodules lymph node nodes axilla thyroid liver doppler elastography bmode radial antiradial transverse
    longitudinal sagittal""".split()  # noqa: SIM905
)
_LAYOUT = frozenset(
    """all raw processed cropped resized new old extra misc unsorted labeled labelled unlabeled unlabelled with without
    and cases patients subjects studies stills ultrasound internal external holdout dev eval excluded export
    copy aug augmented flip flipped rotated crop sample samples screenshot capture pic picture photo file""".split()  # noqa: SIM905
)
_NOBODY = _CLASSES | _LAYOUT | OCCASIONS | MASK_WORDS | ANATOMY_WORDS | IMAGE_EXTENSIONS | set(LABEL_WORDS)
_NAMELESS = _NOBODY | PATIENT_WORDS | {"anon", *ascii_lowercase}
_LETTERS = re.compile(r"(?<![^\W_])[^\W\d_]+(?![^\W_])")
_GAPS = re.compile(r"[\W_]{2,}|[,^()]")
_LAST_NUMBER = re.compile(r"(.+?)[-_ ]([^\W\d_]{0,3}\d+)")
_UID = re.compile(r"\d+(\.\d+){4,}")
_SHORT = 4  # digits that count cases, shards or years; a longer number may be a hospital's


def people_in(name: str) -> tuple[str, ...]:
    """The wider id first: `0041000 Doe` gives 0041000 and itself, and `Doe_2` gives Doe and itself."""
    if is_collection(name) or _UID.fullmatch(name):
        return ()
    if name.isdigit() and len(name) <= _SHORT:  # 2019 may be a year, but its size will tell
        return (name,)
    rest = _LETTERS.sub(lambda word: "" if _tells_of_nobody(word[0]) else word[0], OCCASION.sub("", name))
    rest = _GAPS.sub(" ", rest).strip("_- .")
    if not words(rest) or _NOBODY.issuperset(words(rest)) or (rest != name and rest.isdigit() and not rest[2:]):
        return ()
    if first := PATIENT.match(rest) or HOSPITAL_NUMBER.match(rest):
        return tuple(dict.fromkeys((first[0], rest)))
    if last := _LAST_NUMBER.fullmatch(rest):
        return last[1], last[2] if HOSPITAL_NUMBER.fullmatch(last[2]) else rest
    return (rest,)


def occasions_in(name: str) -> tuple[str, ...]:
    """A date, `study_7` or a UID names nobody, but what such a folder holds belongs together."""
    named = words(name)
    numbers = [word for word in named if word.isdigit()]
    if not numbers or is_collection(name) or (not PART_WORDS.isdisjoint(named) and len(numbers[-1]) < 3):
        return ()
    return (name,)


def is_id(name: str) -> bool:
    """P03 and 0044719 are ids. 00003 may as well count shards."""
    number = re.search(r"\d+", name) if HOSPITAL_NUMBER.match(name) else None
    return bool(PATIENT.match(name) or (number and len(number[0].lstrip("0")) > 2))


def may_identify(name: str) -> bool:
    """Whether an id from a path may hold a person's name, a hospital's number or a date."""
    return any(len(word) > _SHORT if word.isdigit() else word not in _NAMELESS for word in words(name))


@lru_cache(maxsize=4096)
def names_nobody(word: str) -> bool:
    """Of a word in a file's name, where `patient` and `site` need no number to be passed over."""
    return word.isalpha() and (_tells_of_nobody(word) or fold(word) in _COLLECTIONS or fold(word) in PATIENT_WORDS)


def _tells_of_nobody(word: str) -> bool:
    return fold(word) in _NOBODY or any(side_and_view(word))


def is_collection(name: str) -> bool:
    """`benign`, `BI-RADS 4a`, `shard_03` and `Hospital North` are; `benign_012` and `site1_P03` are not."""
    named = words(name)
    if label_of(name):
        return not is_case(name)
    if _COLLECTIONS.isdisjoint(named) or any(word.isdigit() and len(word) > _SHORT for word in named):
        return False
    others = [word for word in named if word not in _COLLECTIONS and word not in _NOBODY]
    return len(others) <= 1 or any(word.endswith("rads") for word in named)
