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
from busdata.sources.columns import with_stated
from busdata.sources.table import Table, TableRow, compact, known, read_given
from busdata.splits.external.entries import (
    Columns,
    Entry,
    Kind,
    Name,
    Place,
    Sheet,
    fold_called,
    part_called,
    part_in,
    place_called,
    place_of,
    round_of,
)
from busdata.store.schemas import SPLIT

PARQUET = ("parquet", "pq")

FLAGS = dict.fromkeys(("1", "1.0", "true", "yes", "y", "x"), True)
FLAGS |= dict.fromkeys(("0", "0.0", "false", "no", "n"), False)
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


def read_table_file(path: Path, given: Place | None, stated: Columns) -> list[Entry]:
    """`given` is what the file's name says. A sheet that names nothing, such as one of notes, is passed over."""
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


def read_tables(path: Path, stated: Columns) -> list[Table]:
    """Read a file's table, or one for each of its sheets."""
    headers = {compact(header) for header in stated.values() if header}
    if extension(path.name) in PARQUET:
        tables = [_parquet(path)]
    else:
        tables = read_given(path, lambda cell: is_header(cell) or compact(cell) in headers)
    return [with_stated(table, stated) for table in tables]


def _entries(table: Table, path: Path, given: Place | None) -> list[Entry]:
    titled = place_of([table.name.removeprefix(str(path))])
    headless = any(map(is_media, table.columns))
    if not headless and (named := name_column(table)) and not _is_side_by_side(table):
        return list(_by_row(table, *named, path.parent, titled or given))
    if _is_side_by_side(table):
        return list(_by_column(table, path.parent))
    if titled or headless or part_columns(table) or fold_columns(table):
        raise _no_split(table)
    return []


def _by_row(table: Table, column: int, kind: Kind | None, folder: Path, given: Place | None) -> Iterator[Entry]:
    sheet, hints = Sheet(table, folder, column), hint_columns(table)
    for row, place in place_rows(table, column, given):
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
        columns = [arrow[name].cast(pa.string()).fill_null("").to_pylist() for name in names]
    except (OSError, ValueError, pa.ArrowException) as error:
        raise BusdataError(
            f"{path} cannot be read as Parquet ({str(error).splitlines()[0]}). Save it again."
        ) from error
    if names == list(SPLIT.columns):  # one of ours, which keeps the links of the table that it was made from
        at = names.index("listed_group")
        names[at], columns[at] = "patient", [group and f"listed group {group}" for group in columns[at]]
    rows = (TableRow(line, cells) for line, cells in enumerate(zip(*columns, strict=True), 1))
    return Table(str(path), tuple(names), tuple(rows))


def _no_split(table: Table) -> BusdataError:
    return BusdataError(
        f"{table.name} gives no split: it has the columns {', '.join(table.columns)} and {len(table.rows):,} rows. "
        "It needs a header, a column of names such as image or patient, and one called split or fold."
    )


def is_header(cell: str) -> bool:
    placing = compact(cell) in _PART_HEADERS or compact(cell) in _FOLD_WORDS
    return columns.is_column(cell) or (placing and not cell[-1:].isdigit())


def name_column(table: Table) -> tuple[int, Kind | None] | None:
    """The column that names the samples most exactly, and what it lists."""
    if table.stated.get("file") is not None:
        return columns.candidates(table, "file")[0], "file"
    unstated = {field: column for field, column in table.stated.items() if field not in ("patient", "series")}
    return _name_column(replace(table, stated=unstated)) or _name_column(table)


def _name_column(table: Table) -> tuple[int, Kind | None] | None:
    masks = columns.mask_columns(table)
    ids = [at for at, header in enumerate(table.columns) if header == "sample_id"]
    gapped = [at for at in ids if not all(row.cells[at] for row in table.rows)]  # a hospital's export blanks them
    files = [at for at in columns.candidates(table, "file") if compact(table.columns[at]) != "frame"]
    pictured = [at for at in (*files, *range(len(table.columns))) if columns.names_pictures(table, at)]
    ours = [at for at in files if at in ids]
    named = [at for at in files if compact(table.columns[at]) not in _VAGUE_HEADERS]
    choices: list[tuple[list[int], Kind | None]] = [
        ([at for at in ours + pictured + named if at not in (*masks, *gapped)], "file"),
        (sorted(files, key=gapped.__contains__), None),
        (columns.candidates(table, "series"), "series"),
        (columns.candidates(table, "patient"), "patient"),
    ]
    return next(((found[0], kind) for found, kind in choices if found), None)


def part_columns(table: Table) -> list[int]:
    """Those that mostly hold the names of parts, whatever their header; or else one whose header says so."""
    found = [at for at in range(len(table.columns)) if _holds_parts(table, at)]
    found = [at for at in found if at not in fold_columns(table)]
    headed = [at for at, header in enumerate(table.columns) if compact(header) in _PART_HEADERS and _cells(table, at)]
    return found or headed[:1]


def fold_columns(table: Table) -> list[int]:
    headed = (at for at, header in enumerate(table.columns) if _FOLD_WORDS.intersection(words(header)))
    return [at for at in headed if _holds_folds(table, at)]


def flag_columns(table: Table) -> list[int]:
    """Such as is_test, or valid_1."""
    headed = (at for at, header in enumerate(table.columns) if part_in(header) and _is_part_header(header))
    return [at for at in headed if (cells := _cells(table, at)) and all(cell.lower() in FLAGS for cell in cells)]


def round_columns(table: Table, names: int) -> list[int]:
    """Only those across whose values most names recur: a screening round or a repeat visit divides nothing anew."""
    headed = (at for at, header in enumerate(table.columns) if compact(header) in _ROUND_HEADERS)
    return [at for at in headed if _names_recur(table, names, at)]


def placing_columns(table: Table) -> set[int]:
    return {*part_columns(table), *fold_columns(table), *flag_columns(table)}


def hint_columns(table: Table) -> list[int]:
    """Those that may choose among files of one name."""
    return origin_columns(table) + columns.candidates(table, "label")


def dataset_column(table: Table) -> int | None:
    """The column within whose values the table's ids are unique."""
    if "dataset" in table.stated:
        return table.stated["dataset"]
    return next((at for at in origin_columns(table) if table.columns[at].lower().startswith("dataset")), None)


def origin_columns(table: Table) -> list[int]:
    """Those that say from which dataset or folder a row comes."""
    headed = (at for at, header in enumerate(table.columns) if compact(header) in _ORIGIN_HEADERS)
    return [at for at in headed if not any(map(part_in, _cells(table, at)))]


def _names_recur(table: Table, names: int, column: int) -> bool:
    values = defaultdict(set)
    for row in table.rows:
        values[row.cells[names]].add(row.cells[column])
    return len(_cells(table, column)) > 1 and 2 * sum(len(found) > 1 for found in values.values()) > len(values)


def _is_part_header(header: str) -> bool:
    return bool(part_called(" ".join(word for word in words(header) if word != "fold" and not word.isdigit())))


def _holds_folds(table: Table, column: int) -> bool:
    """A column that is called just `fold` is never passed over for what it holds, unless that is parts."""
    cells = _cells(table, column)
    plain = compact(table.columns[column]) in _FOLD_WORDS and not all(map(part_called, cells))
    return plain or any(fold_called(cell) is not None for cell in cells)


def _holds_parts(table: Table, column: int) -> bool:
    cells = _cells(table, column)
    parts = {cell: part for cell in cells if (part := part_called(cell))}
    return bool(set(parts.values()) - {"excluded"}) and 2 * sum(map(cells.__getitem__, parts)) > cells.total()


def _cells(table: Table, column: int) -> Counter[str]:
    cells = Counter(row.cells[column] for row in table.rows)
    return Counter({cell: count for cell, count in cells.items() if known(cell)})


def place_rows(table: Table, names: int, given: Place | None) -> Placed:
    """`names` is the column that names the samples, and `given` is what the file's or the sheet's name says."""
    placed = list(_by_columns(table, names, given))
    if not placed and given:
        yield from ((row, given) for row in table.rows)
    turns = round_columns(table, names)
    spellings = {place.spelling for _, place in placed if given and place.part == given.part}
    for row, place in placed:
        labels = [round_of(given), *(f"{table.columns[at]} {row.cells[at]}" for at in turns), place.round]
        spelling = given.spelling if given and spellings == {place.part} == {given.part} else place.spelling
        yield row, place._replace(round=", ".join(filter(None, labels)) or None, spelling=spelling)


def _by_columns(table: Table, names: int, given: Place | None) -> Placed:
    parts, folds, flags = part_columns(table), fold_columns(table), flag_columns(table)
    folds = [at for at in folds if at not in flags]
    numbered = [at for at in flags if any(map(str.isdigit, table.columns[at]))]
    schemes = {table.columns[at]: _by_parts(table, at) for at in parts}
    if plain := [at for at in flags if at not in numbered]:
        schemes[table.columns[plain[0]]] = _by_flags(table, plain)
    if numbered:
        schemes |= {table.columns[at]: _by_inner_flags(table, at, bool(folds)) for at in numbered}
    if folds and (not given or given.part == "train" or schemes):
        schemes = _with_folds(table, names, folds, schemes, given)
    for title, places in schemes.items():
        for row, place in places:
            yield row, place._replace(round=place.round or (title if len(schemes) > 1 else None))


def _by_parts(table: Table, column: int) -> Scheme:
    cells = {row.cells[column] for row in table.rows}
    if len(cells) <= _CODES and all(map(str.isdigit, cells)):
        raise BusdataError(
            f"{table.name}: the numbers under '{table.columns[column]}' may be parts or folds. "
            "Write train, val and test, or call the column fold."
        )
    if sum(fold_called(cell) is not None for cell in cells) > 1:
        return [(row, _fold_in_cell(table, row, column, None)) for row in table.rows]
    return [(row, _part_in_cell(table, row, column)) for row in table.rows]


def _part_in_cell(table: Table, row: TableRow, column: int) -> Place:
    if place := place_called(row.cells[column]):
        return place
    raise _unknown_cell(table, row, column, "part. Write train, val, test or excluded")


def _fold_in_cell(table: Table, row: TableRow, column: int, without: Place | None) -> Place:
    """`without` is the place of a row that has no fold."""
    cell = row.cells[column]
    if (fold := fold_called(cell)) is not None:
        return Place("train", fold)
    if part_called(cell):
        return _part_in_cell(table, row, column)
    if cell in _NO_FOLD or (without and not known(cell)):
        return without or Place("test")
    raise _unknown_cell(table, row, column, "fold. Write its number, test or excluded")


def _by_flags(table: Table, flags: list[int]) -> Scheme:
    """A row without a raised flag trains, unless training has a flag too."""
    places = {at: place for at in flags if (place := place_called(table.columns[at]))}
    flagged = {place.part for place in places.values()}
    rest = "train" if "train" not in flagged else "excluded" if flagged & {"val", "test"} else "test"
    return [
        (row, place)
        for row in table.rows
        for place in [place for at, place in places.items() if FLAGS.get(row.cells[at].lower())] or [Place(rest)]
    ]


def _by_inner_flags(table: Table, column: int, nested: bool) -> Scheme:
    """One round. Tables differ on which flag trains, so the commoner does. Under outer folds, a gap is a test row."""
    flags = [FLAGS.get(row.cells[column].lower()) for row in table.rows]
    training = Counter(flag for flag in flags if flag is not None).most_common(1)[0][0]
    held = "test" if part_in(table.columns[column]) == "test" else "val"
    parts = {training: "train", not training: held, None: "test" if nested else "excluded"}
    return [(row, Place(parts[flag])) for row, flag in zip(table.rows, flags, strict=True)]


def _with_folds(
    table: Table, names: int, folds: list[int], schemes: dict[str, Scheme], given: Place | None
) -> dict[str, Scheme]:
    """Beside a column of parts, a fold may number the round, divide the training part, or be a scheme of its own."""
    only = next(iter(schemes.values())) if len(schemes) == 1 else None
    if only and _numbers_rounds(only, names, folds[0]):
        numbered = ((row, place, fold_called(row.cells[folds[0]])) for row, place in only)
        return {
            "": [(row, one._replace(fold=None, round=None if j is None else f"fold {j}")) for row, one, j in numbered]
        }
    without = [place for _, place in only] if only else [given and Place(given.part)] * len(table.rows)
    folded = {
        table.columns[at]: [
            (row, _EXCLUDED if place == _EXCLUDED else _fold_in_cell(table, row, at, place))
            for row, place in zip(table.rows, without, strict=True)
        ]
        for at in folds
    }
    within = only and all(
        new.part == old.part for scheme in folded.values() for (_, new), (_, old) in zip(scheme, only, strict=True)
    )
    return folded if within else schemes | folded


def _numbers_rounds(parts: Scheme, names: int, folds: int) -> bool:
    """Whether each fold has parts of its own, and most names come once in each."""
    inside, turns = defaultdict(set), defaultdict(set)
    for row, place in parts:
        if (fold := fold_called(row.cells[folds])) is not None:
            inside[fold].add(place.part)
            turns[row.cells[names]].add(fold)
    repeated = sum(len(found) > 1 for found in turns.values())
    return all(len(found) > 1 for found in inside.values()) and 2 * repeated > len(turns)


def _unknown_cell(table: Table, row: TableRow, column: int, fix: str) -> BusdataError:
    return BusdataError(f"{table.where(row)}: '{row.cells[column]}' under {table.columns[column]} is no {fix}.")
