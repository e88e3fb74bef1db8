"""Which columns of a table name the samples, and which place them."""

from collections import Counter, defaultdict
from dataclasses import replace

from busdata.names import words
from busdata.sources import columns
from busdata.sources.table import Table, compact, known
from busdata.splits.external.entries import Kind
from busdata.splits.external.part_names import fold_called, part_called, part_in

FLAGS = dict.fromkeys(("1", "1.0", "true", "yes", "y", "x"), True)
FLAGS |= dict.fromkeys(("0", "0.0", "false", "no", "n"), False)

_PART_HEADERS = {"split", "splits", "part", "partition", "datasplit", "splitname", "traintest", "trainvaltest"}
_PART_HEADERS |= {"set", "subset", "phase", "usage"}
_FOLD_WORDS = {"fold", "folds", "kfold", "cv", "cvfold", "foldid", "foldno"}
_ROUND_HEADERS = {"scheme", "round", "repeat", "repetition", "seed"}
_ORIGIN_HEADERS = {"dataset", "datasetname", "source", "folder", "directory", "dir"}
_VAGUE_HEADERS = {"id", "ids", "name", "names", "sample", "scan"}  # of a file, a series or a patient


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
