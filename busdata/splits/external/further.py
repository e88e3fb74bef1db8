"""Further columns of images in a split's own table, such as a Doppler image beside each B-mode one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from busdata.names import words
from busdata.sources import columns
from busdata.sources.table import Table, known
from busdata.splits.external.entries import Entry, Name, Sheet
from busdata.splits.external.index import Index

_TRIED = 20  # cells by which a column of names without extensions is told


class FurtherImages(NamedTuple):
    entries: list[Entry]  # each in the place of its row
    columns: dict[Sheet, list[int]]
    absent: dict[Sheet, list[int]]  # the columns that name files of which none is here


def find_further_images(entries: Sequence[Entry], index: Index) -> FurtherImages:
    """Find the columns that name samples beside the column of names, unless --column image has said which does."""
    by_sheet = defaultdict(list)
    for entry in entries:
        if entry.sheet and "file" not in entry.sheet.table.stated:
            by_sheet[entry.sheet].append(entry)
    further = FurtherImages([], defaultdict(list), defaultdict(list))
    for sheet, own in by_sheet.items():
        for column in _free_columns(sheet):
            filled = [entry for entry in own if known(entry.cells[column])]
            if _names_samples(sheet, column, filled, index):
                further.columns[sheet].append(column)
                further.entries.extend(_entries(filled, column, index))
            elif columns.names_pictures(sheet.table, column):
                further.absent[sheet].append(column)
    return further


def _free_columns(sheet: Sheet) -> list[int]:
    """Those that mean nothing else. Beside a `sample_id`, the first column of files has the same images."""
    table = sheet.table
    taken = {sheet.names, *columns.mask_columns(table), *table.stated.values()}
    free = []
    for column, header in enumerate(table.columns):
        field, _ = columns.meaning(header) or ("file", 0)
        if field == "file" and column not in taken:
            free.append(column)
    if table.columns[sheet.names] == "sample_id":
        same = next((column for column in free if columns.names_pictures(table, column)), None)
        return [column for column in free if column != same and table.columns[column] != "name"]
    return [column for column in free if table.columns[column] != "sample_id"]


def _names_samples(sheet: Sheet, column: int, entries: Sequence[Entry], index: Index) -> bool:
    """A number counts only under a header like that of the names, since 45 may be an age as well as 45.png."""
    if _is_headed_alike(sheet.table, column, sheet.names):
        return True
    if columns.names_pictures(sheet.table, column):
        names = (_name(entry, column) for entry in entries)
        return any(index.is_outside(name) or index.is_mask(name) or index.find(name, "file") for name in names)
    tried = [_name(entry, column) for entry in entries[:_TRIED]]
    fitting = [name for name in tried if not name.spellings[-1].isdigit() and index.find(name, "file")]
    return 2 * len(fitting) > len(tried)


def _is_headed_alike(table: Table, column: int, other: int) -> bool:
    """As image1 and image2 are, or image and image_b."""
    first, second = (
        [word for word in words(table.columns[at]) if len(word) > 1 and not word.isdigit()] for at in (column, other)
    )
    return bool(first) and first == second


def _entries(entries: Sequence[Entry], column: int, index: Index) -> Iterator[Entry]:
    """Leave out masks, and other spellings of the row's own image."""
    for entry in entries:
        name = _name(entry, column)
        assert entry.sheet
        where = f"{entry.where}, under '{entry.sheet.table.columns[column]}'"
        if index.is_outside(name):
            yield entry._replace(name=name, where=where, further=True)
            continue
        found = index.find(name, "file")
        own = {sample for ids in index.find(entry.name, "file") for sample in ids}
        if not any(own.intersection(ids) for ids in found) and (found or not index.is_mask(name)):
            yield entry._replace(name=name, where=where, further=True)


def _name(entry: Entry, column: int) -> Name:
    return entry.name._replace(spellings=(entry.cells[column],), kind="file")
