"""Lists of names, one file to a part or fold."""

import re
from pathlib import Path

from busdata.errors import BusdataError
from busdata.kinds import KINDS
from busdata.names import is_media, words
from busdata.sources.columns import meaning, with_stated
from busdata.sources.labels import LABEL_WORDS
from busdata.sources.mask_names import MASK_WORDS
from busdata.sources.table import Table, TableRow, compact
from busdata.sources.tree import Tree
from busdata.splits.external.entries import Columns, Entry, Name, Place, Sheet

_SUFFIXES = "|".join(re.escape(suffix) for suffix, kind in KINDS.items() if kind)
_FILE = re.compile(rf"""[\s,;|"']*(.+?(?:{_SUFFIXES})(?:#\d+)?)(?=[\s,;|"']|$)""", re.IGNORECASE)
_LABELLED = re.compile(rf"(.+?)[\s,;|]+(?:\d\d?|{'|'.join(LABEL_WORDS)})", re.IGNORECASE)
_CELLS = re.compile(r"[,;\t|]")
_FIELDS = re.compile(r"""[^\s,;|"']+""")
_HEADER_WITHIN = 5  # lines
_LOOSE_TIER = 3  # of a header that only mentions a file or a patient


def read_text(path: Path) -> str:
    try:
        return Tree(path.parent, (path.name,)).read(path.name).decode("utf-8-sig").removesuffix("\x1a")
    except OSError as error:
        raise BusdataError(f"Cannot read {path}: {error.strerror}. Check its path.") from error
    except UnicodeDecodeError:
        raise BusdataError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def has_header(path: Path, stated: Columns) -> bool:
    """Whether the file is a table, and no bare list. A lone word is a header only on the first line."""
    headers = {compact(header) for header in stated.values() if header}
    for at, (_, line) in enumerate(_lines(path)[:_HEADER_WITHIN]):
        cells = [cell.strip(' "') for cell in _CELLS.split(line)]
        if any(map(is_media, cells + line.split())):
            return False
        if any(_heads_names(cell) or compact(cell) in headers for cell in cells) and (at == 0 or len(cells) > 1):
            return True
    return False


def _heads_names(cell: str) -> bool:
    """`File name` and `patient_id` do; patient_a and case7 are names themselves."""
    field, tier = meaning(cell) or (None, 0)
    return field in ("file", "series", "patient") and tier < _LOOSE_TIER and not any(map(str.isdigit, cell))


def read_list(path: Path, place: Place, stated: Columns) -> list[Entry]:
    """A line holds a name, which a label, a mask or an id may follow."""
    lines = _lines(path)
    if not lines:
        raise BusdataError(f"The list {path} is empty. Save or download it again, or leave it out.")
    labelled = all(_LABELLED.fullmatch(line) for _, line in lines)
    table = with_stated(_as_table(path, lines), stated)
    sheet, entries = Sheet(table, path.parent), []
    for (_, line), row in zip(lines, table.rows, strict=True):
        for spellings in _names(line, labelled):
            entries.append(Entry(Name(spellings, path.parent), place, table.where(row), sheet, row.cells))
    return entries


def _as_table(path: Path, lines: list[tuple[int, str]]) -> Table:
    """The fields that follow the files on each line are called column 2, column 3 and so on."""
    fields = {}
    for number, line in lines:
        ends = [found.end() for found in _FILE.finditer(line)]
        fields[number] = (line[: ends[-1]], *_FIELDS.findall(line, ends[-1])) if ends else (line,)
    width = max(map(len, fields.values()))
    headers = ("image", *(f"column {number}" for number in range(2, width + 1)))
    rows = (TableRow(number, cells + ("",) * (width - len(cells))) for number, cells in fields.items())
    return Table(str(path), headers, tuple(rows))


def _names(line: str, labelled: bool) -> list[tuple[str, ...]]:
    if files := _FILE.findall(line):
        first, *others = files
        return [(name,) for name in (first, *(name for name in others if MASK_WORDS.isdisjoint(words(name))))]
    found = _LABELLED.fullmatch(line) if labelled else None
    return [(line, found[1].strip('"')) if found else (line.strip("\"',;"),)]


def _lines(path: Path) -> list[tuple[int, str]]:
    lines = enumerate((line.strip() for line in read_text(path).splitlines()), 1)
    return [(number, line) for number, line in lines if line.strip(",;") and not line.startswith("# ")]
