"""Read a split from a CSV, xlsx or Parquet table: which columns name the samples, and which place them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from busdata.errors import BusdataError
from busdata.names import extension, is_media, words
from busdata.sources import columns
from busdata.sources.table import Table, TableRow, compact, known, read_given
from busdata.splits.external.entries import (
    Entry,
    Name,
    NameKind,
    Place,
    Sheet,
    StatedColumns,
    fold_called,
    part_called,
    part_in,
    place_called,
    place_of,
    round_of,
)
from busdata.store.schemas import SPLIT

PARQUET = ("parquet", "pq")

_FLAGS = dict.fromkeys(("1", "1.0", "true", "yes", "y", "x"), True)
_FLAGS |= dict.fromkeys(("0", "0.0", "false", "no", "n"), False)
_PART_HEADERS = {"split", "splits", "part", "partition", "datasplit", "splitname", "traintest", "trainvaltest"}
_PART_HEADERS |= {"set", "subset", "phase", "usage"}
_FOLD_WORDS = {"fold", "folds", "kfold", "cv", "cvfold", "foldid", "foldno"}
_ROUND_HEADERS = {"scheme", "round", "repeat", "repetition", "seed"}
_ORIGIN_HEADERS = {"dataset", "datasetname", "source", "folder", "directory", "dir"}
_VAGUE_HEADERS = {"id", "ids", "name", "names", "sample", "scan"}  # of a file, a series or a patient

Placed = Iterator[tuple[TableRow, Place]]
Scheme = list[tuple[TableRow, Place]]
_EXCLUDED = Place("excluded")
_NO_FOLD = ("-1", "-1.0")
_CODES = 3  # so few numbers under `split` may as well stand for train, val and test


def read_table_file(path: Path, given: Place | None, stated: StatedColumns) -> list[Entry]:
    """Read the entries of a table, whose file's name says `given`. A sheet that names nothing is passed over."""
    tables = read_tables(path, stated)
    sheets = [_entries(table, path, given) for table in tables]
    if not any(sheets):
        raise _no_split(tables[0])
    for table, entries in zip(tables, sheets, strict=True):
        if not entries and table.rows and name_column(table):
            raise BusdataError(
                f"{table.name} holds names but is no part. Call the sheet train, val, test or excluded, "
                "give it a column called split, or remove it."
            )
    return [entry for entries in sheets for entry in entries]


def read_tables(path: Path, stated: StatedColumns) -> list[Table]:
    """Read a file's table, or one for each of its sheets."""
    headers = {compact(header) for header in stated.values() if header}
    if extension(path.name) in PARQUET:
        tables = [_parquet(path)]
    else:
        tables = read_given(path, lambda cell: _is_header(cell) or compact(cell) in headers)
    return [columns.with_stated(table, stated) for table in tables]


def _entries(table: Table, path: Path, given: Place | None) -> list[Entry]:
    """Read one table or sheet, whose title outranks the file's name. One that says nothing of a split gives none."""
    if _is_side_by_side(table):
        return list(_by_column(table, path.parent))
    titled = place_of([table.name.removeprefix(str(path))])
    is_headless = any(map(is_media, table.columns))
    named = None if is_headless else name_column(table)
    if named:
        column, kind = named
        return list(_by_row(table, column, kind, path.parent, titled or given))
    if titled or is_headless or part_columns(table) or _fold_columns(table):
        raise _no_split(table)
    return []


def _by_row(table: Table, column: int, kind: NameKind | None, folder: Path, given: Place | None) -> Iterator[Entry]:
    sheet, hints = Sheet(table, folder, column), hint_columns(table)
    for row, place in _place_rows(table, column, given):
        if not row.cells[column]:
            raise BusdataError(f"{table.where(row)} has nothing under {table.columns[column]}. Complete or remove it.")
        name = Name((row.cells[column],), folder, kind, tuple(row.cells[at] for at in hints))
        yield Entry(name, place, table.where(row), sheet, row.cells)


def _is_side_by_side(table: Table) -> bool:
    """Whether each part or fold is a column of names."""
    headers = list(filter(None, table.columns))
    return len(headers) > 1 and all(place_of([header]) for header in headers) and not _names_parts(table)


def _names_parts(table: Table) -> bool:
    return any(part_called(cell) for row in table.rows for cell in row.cells)


def _by_column(table: Table, folder: Path) -> Iterator[Entry]:
    places = [place_of([header]) for header in table.columns]
    for row in table.rows:
        for cell, place in zip(row.cells, places, strict=True):
            if place and known(cell):
                yield Entry(Name((cell,), folder), place, table.where(row))


def _parquet(path: Path) -> Table:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            arrow = file.read()
        names = [field.name for field in arrow.schema if not pa.types.is_nested(field.type)]
        cells = [arrow[name].cast(pa.string()).fill_null("").to_pylist() for name in names]
    except (OSError, ValueError, pa.ArrowException) as error:
        raise BusdataError(
            f"{path} cannot be read as Parquet ({str(error).splitlines()[0]}). Save it again."
        ) from error
    if names == list(SPLIT.columns):  # one of ours, which keeps the links of the table that it was made from
        at = names.index("listed_group")
        names[at] = "patient"
        cells[at] = [f"listed group {group}" if group else "" for group in cells[at]]
    rows = (TableRow(line, row) for line, row in enumerate(zip(*cells, strict=True), 1))
    return Table(str(path), tuple(names), tuple(rows))


def _no_split(table: Table) -> BusdataError:
    return BusdataError(
        f"{table.name} gives no split: it has the columns {', '.join(table.columns)} and {len(table.rows):,} rows. "
        "It needs a header, a column of names such as image or patient, and one called split or fold."
    )


def _is_header(cell: str) -> bool:
    """Whether a cell looks like a header of a split's table. fold0 is a value."""
    is_placing = compact(cell) in _PART_HEADERS or compact(cell) in _FOLD_WORDS
    return columns.is_column(cell) or (is_placing and not cell[-1:].isdigit())


def name_column(table: Table) -> tuple[int, NameKind | None] | None:
    """Find the column that names the samples most exactly, and what it lists."""
    if table.stated.get("file") is not None:
        return columns.candidates(table, "file")[0], "file"
    unstated = {field: column for field, column in table.stated.items() if field not in ("patient", "series")}
    return _name_column(replace(table, stated=unstated)) or _name_column(table)


def _name_column(table: Table) -> tuple[int, NameKind | None] | None:
    ids = [at for at, header in enumerate(table.columns) if header == "sample_id"]
    gapped = [at for at in ids if not all(table.cells(at))]  # a hospital's export blanks them
    files = [at for at in columns.candidates(table, "file") if compact(table.columns[at]) != "frame"]
    ours = [at for at in files if at in ids]
    pictured = [at for at in (*files, *range(len(table.columns))) if columns.names_pictures(table, at)]
    plainly_headed = [at for at in files if compact(table.columns[at]) not in _VAGUE_HEADERS]
    unfit = columns.mask_columns(table) + gapped
    for column in ours + pictured + plainly_headed:
        if column not in unfit:
            return column, "file"
    if files:
        return min(files, key=gapped.__contains__), None
    kinds: tuple[NameKind, ...] = ("series", "patient")
    for kind in kinds:
        found = columns.first_candidate(table, kind)
        if found is not None:
            return found, kind
    return None


def part_columns(table: Table) -> list[int]:
    """List the columns that mostly hold names of parts, whatever their header; or else one whose header says so."""
    folds = _fold_columns(table)
    found = [at for at in range(len(table.columns)) if at not in folds and _holds_parts(table, at)]
    headed = [at for at in _headed(table, _PART_HEADERS) if _cells(table, at)]
    return found or headed[:1]


def _fold_columns(table: Table) -> list[int]:
    found = []
    for column, header in enumerate(table.columns):
        if _FOLD_WORDS.intersection(words(header)) and _holds_folds(table, column):
            found.append(column)
    return found


def _flag_columns(table: Table) -> list[int]:
    """List the columns of yes and no that are called like is_test or valid_1."""
    found = []
    for column, header in enumerate(table.columns):
        if part_in(header) and _is_part_header(header):
            cells = _cells(table, column)
            if cells and all(cell.lower() in _FLAGS for cell in cells):
                found.append(column)
    return found


def _round_columns(table: Table, names: int) -> list[int]:
    """List the columns of rounds. Most names must recur across them, since a repeat visit divides nothing anew."""
    return [at for at in _headed(table, _ROUND_HEADERS) if _names_recur(table, names, at)]


def placing_columns(table: Table) -> set[int]:
    return {*part_columns(table), *_fold_columns(table), *_flag_columns(table)}


def hint_columns(table: Table) -> list[int]:
    """List the columns that may choose among files of one name."""
    return _origin_columns(table) + columns.candidates(table, "label")


def dataset_column(table: Table) -> int | None:
    """Find the column within whose values the table's ids are unique."""
    if "dataset" in table.stated:
        return table.stated["dataset"]
    for column in _origin_columns(table):
        if table.columns[column].lower().startswith("dataset"):
            return column
    return None


def _origin_columns(table: Table) -> list[int]:
    """List the columns that say from which dataset or folder a row comes."""
    return [at for at in _headed(table, _ORIGIN_HEADERS) if not any(map(part_in, _cells(table, at)))]


def _headed(table: Table, headers: set[str]) -> list[int]:
    return [at for at, header in enumerate(table.columns) if compact(header) in headers]


def _names_recur(table: Table, names: int, column: int) -> bool:
    """Whether most names come with several of the column's values."""
    values = defaultdict(set)
    for row in table.rows:
        values[row.cells[names]].add(row.cells[column])
    recurring = sum(len(found) > 1 for found in values.values())
    return len(_cells(table, column)) > 1 and 2 * recurring > len(values)


def _is_part_header(header: str) -> bool:
    return bool(part_called(" ".join(word for word in words(header) if word != "fold" and not word.isdigit())))


def _holds_folds(table: Table, column: int) -> bool:
    """Whether a column holds folds. One called just `fold` does, whatever it holds, unless that is parts."""
    cells = _cells(table, column)
    plain = compact(table.columns[column]) in _FOLD_WORDS and not all(map(part_called, cells))
    return plain or any(fold_called(cell) is not None for cell in cells)


def _holds_parts(table: Table, column: int) -> bool:
    """Whether most cells name parts, and not all of those `excluded`."""
    cells = _cells(table, column)
    naming = list(filter(part_called, cells))
    if set(map(part_called, naming)) <= {"excluded"}:
        return False
    return 2 * sum(cells[cell] for cell in naming) > cells.total()


def _cells(table: Table, column: int) -> Counter[str]:
    """Count a column's values, without its gaps."""
    cells = Counter(table.cells(column))
    return Counter({cell: count for cell, count in cells.items() if known(cell)})


def _place_rows(table: Table, names: int, given: Place | None) -> Placed:
    """Give each row with its place, once for each round.

    `names` is the column that names the samples, and `given` is what the file's or the sheet's name says.
    """
    placed = list(_by_columns(table, names, given))
    if not placed and given:
        for row in table.rows:
            yield row, given
    rounds = _round_columns(table, names)
    spellings = {place.spelling for _, place in placed if given and place.part == given.part}
    for row, place in placed:
        labels = [round_of(given), *(f"{table.columns[at]} {row.cells[at]}" for at in rounds), place.round]
        place = place._replace(round=", ".join(filter(None, labels)) or None)
        if given and place.part == given.part and spellings == {given.part}:  # the file's name tells more
            place = place._replace(spelling=given.spelling)
        yield row, place


def _by_columns(table: Table, names: int, given: Place | None) -> Placed:
    """Place the rows by the columns of parts, folds and flags. Each of several schemes is a round."""
    flags = _flag_columns(table)
    folds = [at for at in _fold_columns(table) if at not in flags]
    numbered = [at for at in flags if any(map(str.isdigit, table.columns[at]))]
    plain = [at for at in flags if at not in numbered]
    schemes = {table.columns[at]: _by_parts(table, at) for at in part_columns(table)}
    if plain:
        schemes[table.columns[plain[0]]] = _by_flags(table, plain)
    for column in numbered:
        schemes[table.columns[column]] = _by_inner_flags(table, column, nested=bool(folds))
    if folds and (not given or given.part == "train" or schemes):
        schemes = _with_folds(table, names, folds, schemes, given)
    for title, places in schemes.items():
        name = title if len(schemes) > 1 else None
        for row, place in places:
            yield row, place._replace(round=place.round or name)


def _by_parts(table: Table, column: int) -> Scheme:
    cells = set(table.cells(column))
    if len(cells) <= _CODES and all(map(str.isdigit, cells)):
        raise BusdataError(
            f"{table.name}: the numbers under '{table.columns[column]}' may be parts or folds. "
            "Write train, val and test, or call the column fold."
        )
    if sum(fold_called(cell) is not None for cell in cells) > 1:
        return [(row, _fold_in_cell(table, row, column, None)) for row in table.rows]
    return [(row, _part_in_cell(table, row, column)) for row in table.rows]


def _part_in_cell(table: Table, row: TableRow, column: int) -> Place:
    place = place_called(row.cells[column])
    if place is None:
        raise _unknown_cell(table, row, column, "part. Write train, val, test or excluded")
    return place


def _fold_in_cell(table: Table, row: TableRow, column: int, without: Place | None) -> Place:
    """Read a row's fold. `without` is the place of a row that has none."""
    cell = row.cells[column]
    fold = fold_called(cell)
    if fold is not None:
        return Place("train", fold)
    if part_called(cell):
        return _part_in_cell(table, row, column)
    if cell in _NO_FOLD or (without and not known(cell)):
        return without or Place("test")
    raise _unknown_cell(table, row, column, "fold. Write its number, test or excluded")


def _by_flags(table: Table, flags: list[int]) -> Scheme:
    """Place the rows by their raised flags. One without any trains, unless training has a flag too."""
    places = {}
    for column in flags:
        place = place_called(table.columns[column])
        if place:
            places[column] = place
    flagged = {place.part for place in places.values()}
    if "train" not in flagged:
        unflagged = Place("train")
    elif flagged & {"val", "test"}:
        unflagged = _EXCLUDED
    else:
        unflagged = Place("test")
    scheme = []
    for row in table.rows:
        raised = [place for column, place in places.items() if _FLAGS.get(row.cells[column].lower())]
        scheme += [(row, place) for place in raised or [unflagged]]
    return scheme


def _by_inner_flags(table: Table, column: int, nested: bool) -> Scheme:
    """Place the rows of one round by a numbered flag.

    Tables differ on which value trains, so the more frequent does. Under outer folds, a gap is a test row.
    """
    flags = [_FLAGS.get(cell.lower()) for cell in table.cells(column)]
    training = Counter(flag for flag in flags if flag is not None).most_common(1)[0][0]
    held = "test" if part_in(table.columns[column]) == "test" else "val"
    parts = {training: "train", not training: held, None: "test" if nested else "excluded"}
    return [(row, Place(parts[flag])) for row, flag in zip(table.rows, flags, strict=True)]


def _with_folds(
    table: Table, names: int, folds: list[int], schemes: dict[str, Scheme], given: Place | None
) -> dict[str, Scheme]:
    """Add the folds. Beside a column of parts, they may number rounds, divide the training part, or stand alone."""
    only = next(iter(schemes.values())) if len(schemes) == 1 else None
    if only and _numbers_rounds(only, names, folds[0]):
        return {"": _as_rounds(only, folds[0])}
    without_fold: list[Place | None] = [Place(given.part) if given else None] * len(table.rows)
    if only:
        without_fold = [place for _, place in only]
    folded: dict[str, Scheme] = {}
    for column in folds:
        scheme = folded[table.columns[column]] = []
        for row, place in zip(table.rows, without_fold, strict=True):
            scheme.append((row, _EXCLUDED if place == _EXCLUDED else _fold_in_cell(table, row, column, place)))
    if only and all(_parts_of(scheme) == _parts_of(only) for scheme in folded.values()):
        return folded
    return schemes | folded


def _as_rounds(parts: Scheme, folds: int) -> Scheme:
    scheme = []
    for row, place in parts:
        number = fold_called(row.cells[folds])
        scheme.append((row, place._replace(fold=None, round=None if number is None else f"fold {number}")))
    return scheme


def _parts_of(scheme: Scheme) -> list[str]:
    return [place.part for _, place in scheme]


def _numbers_rounds(parts: Scheme, names: int, folds: int) -> bool:
    """Whether each fold has parts of its own, and most names come once in each."""
    parts_by_fold, folds_by_name = defaultdict(set), defaultdict(set)
    for row, place in parts:
        fold = fold_called(row.cells[folds])
        if fold is not None:
            parts_by_fold[fold].add(place.part)
            folds_by_name[row.cells[names]].add(fold)
    repeated = sum(len(found) > 1 for found in folds_by_name.values())
    return all(len(found) > 1 for found in parts_by_fold.values()) and 2 * repeated > len(folds_by_name)


def _unknown_cell(table: Table, row: TableRow, column: int, fix: str) -> BusdataError:
    return BusdataError(f"{table.where(row)}: '{row.cells[column]}' under {table.columns[column]} is no {fix}.")
