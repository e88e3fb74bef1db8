"""Lists of names, one file to a part or fold."""

import re
from pathlib import Path

from busdata.errors import BusdataError
from busdata.kinds import KINDS
from busdata.names import is_media, words
from busdata.sources.columns import meaning
from busdata.sources.labels import LABEL_WORDS
from busdata.sources.mask_names import MASK_WORDS
from busdata.splits.external.entries import Entry, Name, Place

_SUFFIXES = "|".join(re.escape(suffix) for suffix, kind in KINDS.items() if kind)
_FILE = re.compile(rf"""[\s,;|"']*(.+?(?:{_SUFFIXES})(?:#\d+)?)(?=[\s,;|"']|$)""", re.IGNORECASE)
_LABELLED = re.compile(rf"(.+?)[\s,;|]+(?:\d\d?|{'|'.join(LABEL_WORDS)})", re.IGNORECASE)
_CELLS = re.compile(r"[,;\t|]")
_HEADER_WITHIN = 5  # lines
_LOOSE_TIER = 3  # of a header that only mentions a file or a patient


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").removesuffix("\x1a")
    except OSError as error:
        raise BusdataError(f"Cannot read {path}: {error.strerror}. Check its path.") from error
    except UnicodeDecodeError:
        raise BusdataError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def has_header(path: Path) -> bool:
    """Whether the file is a table, and no bare list. A lone word is a header only on the first line."""
    for at, (_, line) in enumerate(_lines(path)[:_HEADER_WITHIN]):
        cells = [cell.strip(' "') for cell in _CELLS.split(line)]
        if any(map(is_media, cells + line.split())):
            return False
        if any(map(_heads_names, cells)) and (at == 0 or len(cells) > 1):
            return True
    return False


def _heads_names(cell: str) -> bool:
    """`File name` and `patient_id` do; patient_a and case7 are names themselves."""
    field, tier = meaning(cell) or (None, 0)
    return field in ("file", "series", "patient") and tier < _LOOSE_TIER and not any(map(str.isdigit, cell))


def read_list(path: Path, place: Place) -> list[Entry]:
    """A line holds a name, which a label or a mask may follow."""
    lines = _lines(path)
    if not lines:
        raise BusdataError(f"The list {path} is empty. Save or download it again, or leave it out.")
    labelled = all(_LABELLED.fullmatch(line) for _, line in lines)
    return [
        Entry(Name(spellings, path.parent), place, f"{path}, line {number}")
        for number, line in lines
        for spellings in _names(line, labelled)
    ]


def _names(line: str, labelled: bool) -> list[tuple[str, ...]]:
    if files := _FILE.findall(line):
        first, *others = files
        return [(name,) for name in (first, *(name for name in others if MASK_WORDS.isdisjoint(words(name))))]
    found = _LABELLED.fullmatch(line) if labelled else None
    return [(line, found[1].strip('"')) if found else (line.strip("\"',;"),)]


def _lines(path: Path) -> list[tuple[int, str]]:
    lines = enumerate((line.strip() for line in read_text(path).splitlines()), 1)
    return [(number, line) for number, line in lines if line.strip(",;") and not line.startswith("# ")]
