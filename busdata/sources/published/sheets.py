"""Find a release's table, which has a row for each image, and join it to the images."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.names import as_path, basename, fold, is_picture, stem
from busdata.sources.published.download import Document, Download, File, as_key
from busdata.sources.record import Record
from busdata.sources.table import Table, TableRow, compact, missing_files, read_tables

_ANY_TABLE = r".*\.(?:csv|tsv|xlsx)"
_LIKELY = re.compile(r"patient|info|clinical", re.IGNORECASE)  # no other table outside the tree is opened


@dataclass(frozen=True)
class Entry:
    """One image's row, whose cells are read by their headers."""

    table: Table
    row: TableRow

    def text(self, column: str) -> str | None:
        return self.row.text(self.table.find(column))

    def number(self, column: str) -> float | None:
        at = self.table.find(column)
        return None if at is None else self.table.number(self.row, at)

    def others(self, *taken: str) -> dict[str, str | None]:
        """The columns that a record has no field for."""
        left_out = {self.table.find(column) for column in taken}
        return {name: self.row.text(at) for at, name in enumerate(self.table.columns) if name and at not in left_out}


@dataclass(frozen=True)
class Sheet:
    """A release's table.

    It is known by its columns, since people rename tables. One that has only the name is taken to be damaged.
    """

    file: str  # as released, with * for what varies
    columns: tuple[str, ...]  # those that are needed; the first names the image
    prefix: str = ""  # what that column has before the image's key
    separate: bool = False  # downloaded apart from the images, so even a damaged file beside them is this one

    def is_in(self, document: Document) -> bool:
        with suppress(BusdataError):
            return any(map(self._fits, read_tables(*document, self._is_column)))
        return False

    def find(self, download: Download) -> Document | None:
        """The file that holds the table, in or beside the download."""
        named, renamed = [], []
        for document in download.documents(_ANY_TABLE, separate=True):
            if self.is_named(document):
                named.append(document)
            elif document.tree is download.tree or _LIKELY.search(document.name):
                renamed.append(document)
        for document in named + renamed:
            if self.is_in(document):
                return document
        for damaged in named:
            if damaged.tree is download.tree or self.separate:
                return damaged
        return None

    def lists_images(self, download: Download) -> bool:
        """Whether the table is there and has most of the images, which proves the release."""
        with suppress(BusdataError):
            document = self.find(download)
            if document:
                entries = self.entries(download, document)
                return 2 * sum(image.key in entries for image in download.images) > len(download.images)
        return False

    def entries(self, download: Download, document: Document) -> dict[str, Entry]:
        """Read the rows, by their images' keys."""
        download.used.add(document.path)
        tables = read_tables(*document, self._is_column)
        table = next(filter(self._fits, tables), tables[0])
        for column in self.columns:
            if table.find(column) is None:
                raise download.damaged(document, f"has no column {column}")
        if not table.rows:
            raise download.damaged(document, "has no rows below its header")
        entries: dict[str, Entry] = {}
        for row in table.rows:
            entry = Entry(table, row)
            written = entry.text(self.columns[0]) or f"line {row.line}"
            name = basename(as_path(fold(written)))
            key = as_key((stem(name) if is_picture(name) else name).removeprefix(self.prefix))
            earlier = entries.setdefault(key, entry).row
            if earlier.cells != row.cells:
                raise BusdataError(f"{table.where(row)} and line {earlier.line} disagree on '{name}'. Remove one.")
        return entries

    def join(self, download: Download, describe: Callable[[File, Entry | None], Record]) -> Iterator[Record | Finding]:
        """A record for every image, with or without a row. The table is the user's, if they named one."""
        document = Document.at(download.options.table) if download.options.table else self.find(download)
        entries = self.entries(download, document) if document else {}
        for image in download.images:
            yield describe(image, entries.get(image.key))
            if document and image.key not in entries:
                message = f"{image.name} has no row in {document.name}, so it has no label. Add one."
                yield Finding("missing-row", message, image.name)
        if document is None:
            fix = "Put it in or beside the folder, or name it with --table."
            yield Finding("missing-row", f"{self.file} is missing, so the labels and its columns are unknown. {fix}")
        yield from self._rows_without_files(entries, download.images)

    def _rows_without_files(self, entries: dict[str, Entry], images: Sequence[File]) -> Iterator[Finding]:
        keys = {image.key for image in images}
        absent = [entry for key, entry in entries.items() if key not in keys]
        if absent:
            first = absent[0]
            yield missing_files(first.table, len(absent), first.row, first.text(self.columns[0]) or "")

    def is_named(self, document: Document) -> bool:
        pattern = re.escape(stem(self.file)).replace(r"\*", ".*")
        return re.fullmatch(pattern, stem(document.name), re.IGNORECASE) is not None

    def _is_column(self, cell: str) -> bool:
        return compact(cell) in map(compact, self.columns)

    def _fits(self, table: Table) -> bool:
        return all(table.find(column) is not None for column in self.columns)
