"""Matching the rows of somebody's own table to their images."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from busdata.errors import BusdataError
from busdata.sources.columns import candidates, mask_columns, names_pictures, patient_column
from busdata.sources.lookup import Lookup
from busdata.sources.names import ancestors, basename, fold, stem
from busdata.sources.table import Row, Table, as_path, known


@dataclass
class Match:
    column: int  # the one that names the files
    images: list[tuple[Row, str]] = field(default_factory=list)
    without_file: list[Row] = field(default_factory=list)


class Matcher:
    """Matches tables to the images of one folder."""

    def __init__(self, images: Sequence[str], masks: Sequence[str]) -> None:
        self.images, self._masks = images, masks
        self._lookup = Lookup(images)

    @cached_property
    def masks(self) -> Lookup:
        return Lookup(self._masks)

    def match(self, table: Table, folder: str) -> Match | None:
        """By path; by name alone if the table's folders are not these; by patient folder if it lists no files."""
        masks = mask_columns(table)
        columns = candidates(table, "file")
        columns += [at for at in range(len(table.columns)) if at not in columns + masks and names_pictures(table, at)]
        for by_name in (False, True):
            if (column := self._best(table, columns, folder, by_name)) is not None:
                return self._by_file(table, column, folder, by_name)
        patient = patient_column(table)
        if patient is None or any(names_pictures(table, at) for at in columns):
            return None
        return self._by_patient(table, patient)

    def _find(self, cell: str, folder: str, by_name: bool) -> list[str]:
        return self._lookup.find(basename(as_path(cell)) if by_name else cell, folder)

    def _best(self, table: Table, columns: list[int], folder: str, by_name: bool) -> int | None:
        """A column of file names comes before one of bare ids, whose row numbers may fit 1.png by chance."""
        columns = [at for at in columns if names_pictures(table, at)] or columns
        fitting = (at for at in columns if any(self._find(row.cells[at], folder, by_name) for row in table.rows))
        return next(fitting, None)

    def _by_file(self, table: Table, column: int, folder: str, by_name: bool) -> Match:
        match = Match(column)
        for row in table.rows:
            cell = row.cells[column]
            found = self._find(cell, folder, by_name)
            if len(found) > 1:
                raise BusdataError(
                    f"{table.where(row)}: '{cell}' fits {len(found)} files, such as {found[0]} and {found[1]}. "
                    "Write each file's path from the dataset's folder."
                )
            if found:
                match.images.append((row, found[0]))
            elif not self.masks.find(cell, folder):
                match.without_file.append(row)
        return match

    def _by_patient(self, table: Table, column: int) -> Match | None:
        by_name = defaultdict(list)
        for image in self.images:
            for name in {fold(stem(image)), *(fold(basename(folder)) for folder in ancestors(image))}:
                by_name[name].append(image)
        match = Match(column)
        for row in table.rows:
            found = by_name.get(fold(known(row.cells[column]) or ""), [])
            match.images += [(row, image) for image in found]
            if not found:
                match.without_file.append(row)
        return match if match.images else None
