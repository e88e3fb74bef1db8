"""Where a table puts each of its rows: by columns of parts, of folds or of flags."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from busdata.errors import BusdataError
from busdata.sources.table import Table, TableRow, known
from busdata.splits.external.columns import FLAGS, flag_columns, fold_columns, part_columns, round_columns
from busdata.splits.external.entries import Place
from busdata.splits.external.part_names import fold_called, part_called, part_in, place_called, round_of

Placed = Iterator[tuple[TableRow, Place]]
Scheme = list[tuple[TableRow, Place]]

_EXCLUDED = Place("excluded")
_NO_FOLD = ("-1", "-1.0")
_CODES = 3  # so few numbers under `split` may as well stand for train, val and test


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
        return [(row, _fold(table, row, column, None)) for row in table.rows]
    return [(row, _part(table, row, column)) for row in table.rows]


def _part(table: Table, row: TableRow, column: int) -> Place:
    if place := place_called(row.cells[column]):
        return place
    raise _unknown(table, row, column, "part. Write train, val, test or excluded")


def _fold(table: Table, row: TableRow, column: int, without: Place | None) -> Place:
    """`without` is the place of a row that has no fold."""
    cell = row.cells[column]
    if (fold := fold_called(cell)) is not None:
        return Place("train", fold)
    if part_called(cell):
        return _part(table, row, column)
    if cell in _NO_FOLD or (without and not known(cell)):
        return without or Place("test")
    raise _unknown(table, row, column, "fold. Write its number, test or excluded")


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
            (row, _EXCLUDED if place == _EXCLUDED else _fold(table, row, at, place))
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


def _unknown(table: Table, row: TableRow, column: int, fix: str) -> BusdataError:
    return BusdataError(f"{table.where(row)}: '{row.cells[column]}' under {table.columns[column]} is no {fix}.")
