"""Read a split from files that are named after its parts: lists of names, or else tables or JSON."""

import re
from collections import defaultdict
from itertools import chain
from pathlib import Path

from busdata.errors import BusdataError
from busdata.kinds import KINDS
from busdata.names import as_path, extension, fold, is_media, stem, words
from busdata.sources.columns import meaning, with_stated
from busdata.sources.labels import LABEL_WORDS
from busdata.sources.mask_names import MASK_WORDS
from busdata.sources.table import UNREAD_WORKBOOKS, WORKBOOKS, Table, TableRow, compact
from busdata.splits.external.entries import (
    Entry,
    Name,
    Place,
    Sheet,
    StatedColumns,
    fold_called,
    is_trainval,
    part_in,
    place_of,
    read_text,
)
from busdata.splits.external.json import read_datalist, with_nnunet_images
from busdata.splits.external.tables import PARQUET, read_table_file

TABLES = {*WORKBOOKS, *UNREAD_WORKBOOKS, *PARQUET}

_SUFFIXES = "|".join(re.escape(suffix) for suffix, kind in KINDS.items() if kind)
_FILE = re.compile(rf"""[\s,;|"']*(.+?(?:{_SUFFIXES})(?:#\d+)?)(?=[\s,;|"']|$)""", re.IGNORECASE)
_LABELLED = re.compile(rf"(.+?)[\s,;|]+(?:\d\d?|{'|'.join(LABEL_WORDS)})", re.IGNORECASE)
_CELLS = re.compile(r"[,;\t|]")
_FIELDS = re.compile(r"""[^\s,;|"']+""")
_HEADER_WITHIN = 5  # lines
_LOOSE_TIER = 3  # of a header that only mentions a file or a patient


def read_files(paths: list[Path], stated: StatedColumns) -> list[Entry]:
    """Read the files of one split, each as the part, fold or round that its name says."""
    places = {path: place_of(levels_of(path)) for path in paths}
    read = _without_repeats({path: read_file(path, place, stated) for path, place in places.items()})
    if len(paths) > 1:
        for path, entries in read.items():
            _require_agreement(path, places[path], entries)
    for path, name in _numbered_rounds(read).items():
        read[path] = [entry._replace(place=entry.place._replace(round=name)) for entry in read[path]]
    return list(chain.from_iterable(read.values()))


def _without_repeats(read: dict[Path, list[Entry]]) -> dict[Path, list[Entry]]:
    """Beside train.txt and val.txt, keep only those names of trainval.txt that neither has."""
    joint = [path for path in read if is_trainval(path.stem)]
    halves = [path for path in read if path not in joint and part_in(path.stem) in ("train", "val")]
    if not joint or len({part_in(path.stem) for path in halves}) < 2:
        return read
    divided: set[str] = set()
    for path in halves:
        divided.update(map(short_name, read[path]))
    kept = dict(read)
    for path in joint:
        kept[path] = [entry for entry in read[path] if short_name(entry) not in divided]
    return kept


def read_file(path: Path, place: Place | None, stated: StatedColumns) -> list[Entry]:
    """Read one file by the reader for its kind. `place` is what its name says."""
    if extension(path.name) == "json":
        return with_nnunet_images(path, read_datalist(path, place, stated))
    if place and extension(path.name) not in TABLES and not has_header(path, stated):
        return read_list(path, place, stated)
    return read_table_file(path, place, stated)


def _require_agreement(path: Path, named: Place | None, entries: list[Entry]) -> None:
    """Refuse a train.csv or test.csv that still has the column of an older split."""
    if not named or named.fold is not None:
        return
    allowed = {named.part, "excluded"}
    if named.part == "train":
        allowed.add("val")
    for entry in entries:
        if entry.place.part not in allowed:
            raise BusdataError(
                f"{entry.where} says {entry.place.part}, but the name {path.name} says {named.part}. "
                "Remove the column that is out of date, or rename the file."
            )


def _numbered_rounds(read: dict[Path, list[Entry]]) -> dict[Path, str]:
    """Name the round of each file like train_1.txt, if the files of each number divide the same names."""
    rounds = {}
    names: dict[str, set[tuple[str, ...]]] = defaultdict(set)
    for path, entries in read.items():
        number = re.search(r"\d+$", path.stem)
        if number and all(entry.place.fold is None and entry.place.round is None for entry in entries):
            rounds[path] = f"fold {int(number[0])}"
            names[rounds[path]].update(entry.name.spellings for entry in entries)
    are_alike = len(names) > 1 and len(set(map(frozenset, names.values()))) == 1
    return rounds if are_alike else {}


def levels_of(path: Path) -> tuple[str, ...]:
    """Give a path's own name, and its folder's if that is a fold or tells two held-out parts apart."""
    folder, name = path.parent.name, stem(path.name)
    telling = fold_called(folder) is not None or (folder.lower() in ("internal", "external") and part_in(name))
    return (folder, name) if telling else (name,)


def has_header(path: Path, stated: StatedColumns) -> bool:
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
    """Whether a cell heads a column of names, as `File name` does. patient_a and case7 are names themselves."""
    field, tier = meaning(cell) or (None, 0)
    return field in ("file", "series", "patient") and tier < _LOOSE_TIER and not any(map(str.isdigit, cell))


def read_list(path: Path, place: Place, stated: StatedColumns) -> list[Entry]:
    """Read a list. A line holds a name, which a label, a mask or an id may follow."""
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
    """Make a row of each line. The fields that follow its files are called column 2, column 3 and so on."""
    fields = {}
    for number, line in lines:
        ends = [found.end() for found in _FILE.finditer(line)]
        fields[number] = (line[: ends[-1]], *_FIELDS.findall(line, ends[-1])) if ends else (line,)
    width = max(map(len, fields.values()))
    headers = ("image", *(f"column {number}" for number in range(2, width + 1)))
    rows = (TableRow(number, cells + ("",) * (width - len(cells))) for number, cells in fields.items())
    return Table(str(path), headers, tuple(rows))


def _names(line: str, labelled: bool) -> list[tuple[str, ...]]:
    """Give the spellings of each name on a line. `labelled` says that every line ends with a class."""
    files = _FILE.findall(line)
    if files:
        first, *others = files
        images = [name for name in others if MASK_WORDS.isdisjoint(words(name))]
        return [(name,) for name in (first, *images)]
    found = _LABELLED.fullmatch(line) if labelled else None
    if found:
        return [(line, found[1].strip('"'))]
    return [(line.strip("\"',;"),)]


def _lines(path: Path) -> list[tuple[int, str]]:
    """List the lines that are neither empty nor comments, with their numbers."""
    lines = enumerate((line.strip() for line in read_text(path).splitlines()), 1)
    return [(number, line) for number, line in lines if line.strip(",;") and not line.startswith("# ")]


def short_name(entry: Entry) -> str:
    """Spell an entry's name without its folders and extension, and so alike in every list."""
    return fold(stem(as_path(entry.name.spellings[-1])))
