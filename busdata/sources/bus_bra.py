"""BUS-BRA: images, masks, a table of cases and two cross-validation schemes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.sources.join import missing_files
from busdata.sources.labels import label_in_table, unknown_labels
from busdata.sources.masks import Pairing
from busdata.sources.names import basename, common_folder, fold, is_picture, parent, pictures, stem, unsupported
from busdata.sources.record import Card, Options, Placement, Record, Source, unexplained
from busdata.sources.table import Row, Table, as_path, compact, known, read_given, read_tables
from busdata.sources.tree import Tree
from busdata.sources.user_tables import table_files

CARD = Card(
    id="bus-bra",
    title="BUS-BRA",
    layout="Images/bus_0001-l.png, Masks/mask_0001-l.png and bus_data.csv",
    organ="breast",
    licence="CC BY 4.0",
    citation="Gómez-Flores et al. 2024",
    download="Zenodo 8231412",
    counts={"benign": 1268, "malignant": 607},
    has_masks=True,
    tested_on="the real table of cases; images and fold files built to its description",
)

_NAME = re.compile(r"(bus|mask)_((\d{4})-[lrs])", re.IGNORECASE)
_CASES = "bus_data"
_SCHEMES = {"5-fold-cv": ("5-fold", 5), "10-fold-cv": ("10-fold", 10)}
_OWN_COLUMNS = ("Histology", "BIRADS", "Device", "Width", "Height", "BBOX")
_HEADERS = {"id", "case", "pathology", "kfold"}
_PARTS: dict[float | None, Literal["train", "val"]] = {1: "train", 0: "val"}


def locate(tree: Tree) -> Tree | None:
    names = [name for name in pictures(tree) if _NAME.fullmatch(stem(name))]
    if not any(fold(stem(name)).startswith("bus") for name in names):
        return None
    root = common_folder(names)
    return tree.subtree(parent(root) if fold(basename(root)) == "images" else root)


def is_certain(given: Tree, located: Tree) -> bool:
    """Most pictures bear the release's names and its table is there, or all do and no other table is."""
    fitting = [bool(_NAME.fullmatch(stem(name))) for name in pictures(located)]
    if _table_name(located, _CASES):
        return 2 * sum(fitting) > len(fitting)
    return all(fitting) and all(fold(stem(name)) in (_CASES, *_SCHEMES) for name in table_files(given))


def read(tree: Tree, options: Options) -> Iterator[Record | Finding]:
    images: dict[str, list[str]] = defaultdict(list)
    masks: dict[str, list[str]] = defaultdict(list)
    for name in pictures(tree):
        if named := _NAME.fullmatch(fold(stem(name))):
            (images if named[1] == "bus" else masks)[f"bus_{named[2]}"].append(name)
        else:
            yield unexplained(name, CARD)
    table = _cases(tree, options)
    rows = _rows_by_id(table, "Case", "Pathology") if table else {}
    official = _placements(tree)
    records = []
    for key, paths in images.items():
        for path in paths:
            patient = _case(key[4:8])
            record = Record(path, tuple(masks.get(key, ())), patient=patient, official=tuple(official.get(key, ())))
            records.append(_with_row(record, table, rows[key]) if table and key in rows else record)
            if table and key not in rows:
                yield Finding("missing-row", f"{path} has no row in the table, so it has no label. Add one.", path)
    yield from records
    if table is None:
        yield Finding(
            "missing-row", "bus_data.csv is missing, so no image has a label. Add it, or name it with --table."
        )
    elif absent := [key for key in rows if key not in images]:
        yield missing_files(table, len(absent), rows[absent[0]], absent[0])
    yield from Pairing({}, [name for key in masks if key not in images for name in masks[key]]).findings()
    yield from unknown_labels(records)
    yield from unsupported(tree)


def _case(text: str) -> str:
    """Cases are numbers, which names pad with zeros and the table does not."""
    number = re.fullmatch(r"(\d+)(?:[.,]0+)?", text)
    return str(int(number[1])) if number else text


def _with_row(record: Record, table: Table, row: Row) -> Record:
    def cell(column: str) -> str | None:
        at = table.find(column)
        return None if at is None else known(row.cells[at])

    case, pathology = cell("Case"), cell("Pathology")
    return replace(
        record,
        patient=_case(case) if case else record.patient,
        label=label_in_table(pathology or ""),
        source_label=pathology,
        view=cell("Side"),  # not a breast: every case with two images has one "left" and one "right"
        # Width and Height would clash with the measured size in SQL, where letter case does not count.
        columns={f"table_{name}" if name in ("Width", "Height") else name: cell(name) for name in _OWN_COLUMNS},
    )


def _is_column(cell: str) -> bool:
    return compact(cell) in _HEADERS


def _table_name(tree: Tree, wanted: str) -> str | None:
    return min((name for name in table_files(tree) if fold(stem(name)) == wanted), key=len, default=None)


def _cases(tree: Tree, options: Options) -> Table | None:
    if options.table:
        return _sheet_with_ids(read_given(options.table, _is_column))
    name = _table_name(tree, _CASES)
    return _sheet_with_ids(read_tables(tree, name, _is_column)) if name else None


def _sheet_with_ids(tables: list[Table]) -> Table:
    return next((table for table in tables if table.find("ID") is not None), tables[0])


def _position(table: Table, column: str) -> int:
    at = table.find(column)
    if at is None:
        raise BusdataError(f"{table.name} has no column {column}. Use the table as released ({CARD.download}).")
    return at


def _rows_by_id(table: Table, *required: str) -> dict[str, Row]:
    at, *_ = [_position(table, column) for column in ("ID", *required)]
    if not table.rows:
        raise BusdataError(f"{table.name} has no rows below its header. Download it again ({CARD.download}).")
    rows: dict[str, Row] = {}
    for row in table.rows:
        name = basename(as_path(fold(row.cells[at])))
        earlier = rows.setdefault(stem(name) if is_picture(name) else name, row)
        if earlier.cells != row.cells:
            raise BusdataError(f"{table.where(row)} and line {earlier.line} disagree on '{name}'. Remove one of them.")
    return rows


def _placements(tree: Tree) -> dict[str, list[Placement]]:
    """`kFold` counts from 1. `valid_j` is 1 for training, 0 for validation and a gap for the test fold."""
    placements = defaultdict(list)
    for file, (scheme, rounds) in _SCHEMES.items():
        if (name := _table_name(tree, file)) is None:
            continue
        table = _sheet_with_ids(read_tables(tree, name, _is_column))
        fold_column = _position(table, "kFold")
        flag_columns = [_position(table, f"valid_{j}") for j in range(1, rounds + 1)]
        for key, row in _rows_by_id(table).items():
            test_fold = table.number(row, fold_column)
            for turn, column in enumerate(flag_columns):
                part = _PARTS.get(table.number(row, column))
                if test_fold not in range(1, rounds + 1) or (part is None) != (test_fold == turn + 1):
                    raise BusdataError(
                        f"{table.where(row)}: kFold '{row.cells[fold_column]}' does not fit valid_{turn + 1} "
                        f"'{row.cells[column]}'. Use the table as released ({CARD.download})."
                    )
                placements[key].append(Placement(scheme, turn, part or "test"))
    return placements


SOURCE = Source(CARD, locate, read, is_certain)
