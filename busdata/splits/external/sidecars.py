"""The tables that lie beside a split. They must tell the same split as its folders, and their ids bind it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from busdata.errors import BusdataError
from busdata.name_index import NameIndex
from busdata.names import NNUNET_CHANNEL, PATIENT_WORDS, as_path, extension, is_placeholder, stem, words
from busdata.sources import columns
from busdata.sources.columns import table_files
from busdata.sources.folder.patient_rows import ImageDetails, match_patients
from busdata.sources.table import Table, TableRow, known
from busdata.sources.tree import Tree
from busdata.splits.external.columns import hint_columns, name_column, part_columns, placing_columns
from busdata.splits.external.datalists import read_datalist
from busdata.splits.external.entries import Columns, Entry, Name, Place, Sheet
from busdata.splits.external.ids import MatchedTable
from busdata.splits.external.index import Index, SampleIds
from busdata.splits.external.part_names import part_in
from busdata.splits.external.tables import PARQUET, read_tables

_TOP = 2048  # bytes of a table in which its header would be


def require_same_split(files: Sequence[Entry], listed: Iterable[Entry]) -> None:
    """`files` lie in the folders, and `listed` are the rows and lines beside them."""
    images = [file for file in files if file.seems == "image"]
    places = {_where(file.place) for file in images}
    by_name = NameIndex((name, file) for file in images for name in _path_and_folders(file))
    for entry in listed:
        _, found = by_name.nearest(as_path(entry.name.spellings[-1]))
        there = {_where(file.place) for file in found} or places
        if entry.place.part != "excluded" and _where(entry.place) not in there:
            raise BusdataError(
                f"{entry.where} puts {entry.name.spellings[-1]} in another part or fold than the folders do, so these "
                "are two splits. Give that file's path to check it, or move it away to check the folders."
            )


def _path_and_folders(file: Entry) -> set[str]:
    path = file.name.spellings[0]
    return {path, *path.split("/")[:-1]}


def _where(place: Place) -> tuple[str, int | None, str | None]:
    return place.part, place.fold, place.round


def tables_in(tree: Tree, read: Collection[Path], stated: Columns) -> Iterator[Sheet]:
    """Read the tables in a folder, other than those that were `read` as the split. An unreadable one has no columns."""
    parquets = [name for name in tree.files if extension(name) in PARQUET]
    for name in table_files(tree) + parquets:
        path = tree.path(name)
        if path in read:
            continue
        try:
            tables = read_tables(path, stated)
        except BusdataError:
            if "patient" not in stated and _mentions_patients(tree, name):
                raise
            tables = [Table(str(path), (), ())]
        yield from (Sheet(table, path.parent) for table in tables)


def datalists_in(tree: Tree, read: Collection[Path], stated: Columns) -> Iterator[Sheet]:
    """Read the JSON files in a folder that describe several images, as COCO's and MONAI's do."""
    stems = {stem(name) for name in tree.files if extension(name) != "json"}
    for name in tree.files:
        if (
            extension(name) == "json"
            and tree.path(name) not in read
            and (stem(name) not in stems or part_in(stem(name)))
        ):
            with suppress(BusdataError):
                entries = read_datalist(tree.path(name), Place("excluded"), stated)
                yield from dict.fromkeys(entry.sheet for entry in entries if entry.sheet)


def _mentions_patients(tree: Tree, name: str) -> bool:
    """Whether a table that cannot be read has a word for patient in its name, or a header for one at its top."""
    if not {"patients", "subjects", *PATIENT_WORDS}.isdisjoint(words(stem(name))):
        return True
    with suppress(OSError):
        top = tree.read(name, _TOP).decode(errors="ignore").replace("\0", "")
        meanings = (columns.meaning(cell) for cell in re.split(r"[,;\t|\r\n]", top) if columns.is_column(cell))
        return any(meaning and meaning[0] == "patient" for meaning in meanings)
    return False


def match_side_tables(
    sheets: Sequence[Sheet], entries: Sequence[Entry], matches: Mapping[Name, SampleIds], index: Index
) -> tuple[list[MatchedTable], list[str]]:
    """Give the tables that speak of samples, and a note on each that may have patients and is not used."""
    notes = [
        f"Not used: {Path(sheet.table.name).name}, which cannot be read." for sheet in sheets if not sheet.table.columns
    ]
    sheets = [sheet for sheet in sheets if len(sheet.table.columns) > 1 or columns.candidates(sheet.table, "patient")]
    if not sheets:
        return [], notes
    matcher = _SideTables(entries, matches, index)
    return list(filter(None, map(matcher.match, sheets))), notes + matcher.notes


class _SideTables:
    """Matches the rows of the tables beside a split to samples: by the split's own names, or by the workspace's."""

    def __init__(self, entries: Sequence[Entry], matches: Mapping[Name, SampleIds], index: Index) -> None:
        self._entries = list({entry.name: entry for entry in entries if entry.name in matches}.values())
        self._matches, self._index = matches, index
        self._by_name = NameIndex((as_path(entry.name.spellings[-1]), entry) for entry in self._entries)
        self._used = {sample for ids in matches.values() for sample in ids}
        self.notes: list[str] = []

    def match(self, sheet: Sheet) -> MatchedTable | None:
        """None for a table that says nothing of any sample."""
        table = sheet.table
        patient = columns.first_candidate(table, "patient")
        naming = [column for column in self._naming_columns(sheet) if column != patient]
        for column in naming:
            samples = self._by_names(sheet, column)
            if samples:
                return MatchedTable(table, column, samples)
        if patient is None:
            return None
        names_files = any(columns.names_pictures(table, column) for column in naming)
        samples = {} if names_files else self._by_patients(table, patient)
        if samples:
            return MatchedTable(table, patient, samples)
        if not (sheet.is_neighbour or "patient" in table.stated or all(map(self._index.patient_of, self._used))):
            raise BusdataError(
                f"{table.name} lies beside the split and has patients, but none of its rows names an image. Give it a "
                "column 'image', move it away, or add --column patient= if no table has the patients."
            )
        self.notes.append(f"Not used: {Path(table.name).name}, which has patients but names no sample.")
        return None

    def _naming_columns(self, sheet: Sheet) -> list[int]:
        """The likeliest first. A table may call the names cases or videos, or anything if they are no numbers."""
        table = sheet.table
        likeliest = name_column(table)
        found = [likeliest[0]] if likeliest else []
        if "file" in table.stated:
            return found
        for field in ("file", "patient", "series"):
            found += columns.candidates(table, field)
        if columns.candidates(table, "patient"):
            unknown = (at for at, header in enumerate(table.columns) if not columns.meaning(header))
            found += [at for at in unknown if not any(row.cells[at].isdigit() for row in table.rows)]
        return [at for at in dict.fromkeys(found) if at not in placing_columns(table)]

    def _by_names(self, sheet: Sheet, column: int) -> dict[tuple[str, ...], set[str]]:
        table, samples = sheet.table, {}
        hints, parts = hint_columns(table), part_columns(table)[:1]
        for row in table.rows:
            cell = row.cells[column]
            if not known(cell):
                continue
            name = Name((cell, cell + NNUNET_CHANNEL), sheet.folder, hints=tuple(row.cells[at] for at in hints))
            found = self._find(name, [part_in(row.cells[at]) for at in parts])
            if len(found) > 1 and columns.candidates(table, "patient") and any(self._used & set(ids) for ids in found):
                raise BusdataError(
                    f"{table.where(row)}: '{cell}' fits {len(found):,} samples, such as {found[0][0]} and "
                    f"{found[1][0]}, so its patient would go unseen. Write more of its path, or move the table away."
                )
            if len(found) == 1:
                samples[row.cells] = set(found[0])
        return samples

    def _find(self, name: Name, parts: Sequence[str | None]) -> list[SampleIds]:
        """Of several of the split's names, those in the row's part, class or dataset, and under the table's folder."""
        entries = self._by_name.find(name.spellings[0]) or self._by_name.find(name.spellings[1])
        if len(entries) > 1:
            entries = [entry for entry in entries if entry.place.part in parts] or entries
            entries = [entry for entry in entries if entry.name.path.is_relative_to(name.folder)] or entries
        found = sorted({self._matches[entry.name] for entry in entries})
        if len(found) == 1:
            return found
        if found:
            return self._index.narrowed(found, name)
        return self._index.find(name, "file") or self._index.find(name, "series")

    def _by_patients(self, table: Table, column: int) -> dict[tuple[str, ...], set[str]]:
        """Find each patient by the id that the workspace knows, and in the paths of samples that have none."""
        samples: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for row in table.rows:
            if not is_placeholder(row.cells[column]):
                for ids in self._index.find(Name((row.cells[column],), Path()), "patient"):
                    if not self._used.isdisjoint(ids):
                        samples[row.cells].update(ids)
        paths = defaultdict(set)
        for entry in self._entries:
            for sample in self._matches[entry.name]:
                if not self._index.patient_of(sample):
                    paths[sample.partition("/")[2].partition("#")[0]].add(sample)
                    if entry.seems:
                        paths[entry.name.spellings[-1]].add(sample)
        patients = Table(
            table.name, ("patient",), tuple(TableRow(row.line, (row.cells[column],)) for row in table.rows)
        )
        match = match_patients(patients, dict.fromkeys(paths, ImageDetails())) if paths else None
        cells = {row.line: row.cells for row in table.rows}
        for row, path in match.images if match else ():
            samples[cells[row.line]] |= paths[path]
        return samples
