"""Splits in CSV, xlsx and Parquet tables."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from busdata.errors import BusdataError
from busdata.names import extension, is_media
from busdata.sources.columns import with_stated
from busdata.sources.table import Table, TableRow, compact, known, read_given
from busdata.splits.external.columns import fold_columns, hint_columns, is_header, name_column, part_columns
from busdata.splits.external.entries import Columns, Entry, Kind, Name, Place, Sheet
from busdata.splits.external.part_names import part_called, place_of
from busdata.splits.external.placing import place_rows
from busdata.store.schemas import SPLIT

PARQUET = ("parquet", "pq")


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
