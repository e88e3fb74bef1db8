"""Matching the rows of somebody's own table to their images."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from busdata.errors import BusdataError
from busdata.sources.columns import candidates, mask_columns, names_pictures, patient_column
from busdata.sources.lookup import Lookup
from busdata.sources.masks import Pairing
from busdata.sources.names import ancestors, basename, fold, is_picture, pictures, stem
from busdata.sources.table import Row, Table, as_path, known
from busdata.sources.tree import Tree

_AFTER_A_NAME = re.compile(r"(?:(?<=\.\w{3})|(?<=\.\w{4}))\s*[&;|,]\s*")


@dataclass
class Match:
    column: int  # the one that names the files
    images: list[tuple[Row, str]] = field(default_factory=list)
    without_file: list[Row] = field(default_factory=list)


class Matcher:
    """Matches tables to the images of one folder."""

    def __init__(self, images: Sequence[str], masks: Sequence[str]) -> None:
        self.images, self._masks = images, masks
        self.lookup = Lookup(images)

    @cached_property
    def masks(self) -> Lookup:
        return Lookup(self._masks)

    def match(self, table: Table, folder: str) -> Match | None:
        """By path, or by name alone if the table's folders are not these."""
        masks = mask_columns(table)
        columns = candidates(table, "file")
        columns += [at for at in range(len(table.columns)) if at not in columns + masks and names_pictures(table, at)]
        for by_name in (False, True):
            if (column := self._best(table, columns, folder, by_name)) is not None:
                return self._by_file(table, column, folder, by_name)
        return None

    def match_patients(self, table: Table, patients: Mapping[str, str]) -> Match | None:
        """Match a table of patients to the ids that other tables gave, or else to folders and files named by them."""
        column = patient_column(table)
        if column is None or any(names_pictures(table, at) for at in range(len(table.columns))):
            return None
        by_id = defaultdict(list)
        for image in self.images:
            names = [patients[image]] if image in patients else [stem(image), *map(basename, ancestors(image))]
            for name in set(map(fold, names)):
                by_id[name].append(image)
        match = Match(column)
        for row in table.rows:
            found = by_id.get(fold(known(row.cells[column]) or ""), [])
            match.images += [(row, image) for image in found]
            if not found:
                match.without_file.append(row)
        return match if match.images else None

    def _find(self, cell: str, folder: str, by_name: bool) -> list[str]:
        return self.lookup.find(basename(as_path(cell)) if by_name else cell, folder)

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
                raise _ambiguous(table, row, cell, found)
            if found:
                match.images.append((row, found[0]))
            elif not self.masks.find(cell, folder):
                match.without_file.append(row)
        return match


class Matchers:
    """Among tables in several folders, each speaks for the images nearest to it; a lone one speaks for all."""

    def __init__(self, tree: Tree, pairing: Pairing, table_folders: set[str]) -> None:
        self._tree, self._pairing, self._several = tree, pairing, len(table_folders) > 1
        self._by_folder: dict[str, Matcher] = {}

    def near(self, folder: str) -> Matcher:
        around = map(self._at, ancestors(folder + "/") if self._several else ())
        return next((matcher for matcher in around if matcher.images), None) or self._at("")

    def _at(self, folder: str) -> Matcher:
        if folder not in self._by_folder:
            images: list[str] = []
            masks: list[str] = []
            for name in pictures(self._tree.subtree(folder)):
                path = f"{folder}/{name}" if folder else name
                (images if path in self._pairing.masks or path in self._pairing.guessed else masks).append(path)
            self._by_folder[folder] = Matcher(images, masks)
        return self._by_folder[folder]

    def named_masks(self, table: Table, match: Match, folder: str) -> Iterator[tuple[str, str]]:
        """Each image with a mask that its row names. Files that are named like masks are tried first."""
        matcher = self.near(folder)
        for column in mask_columns(table):
            for row, image in match.images:
                for name in filter(is_picture, _AFTER_A_NAME.split(row.cells[column])):
                    found = matcher.masks.find(name, folder)
                    found = found or [other for other in matcher.lookup.find(name, folder) if other != image]
                    if len(found) > 1:
                        raise _ambiguous(table, row, name, found)
                    yield from ((image, mask) for mask in found)


def _ambiguous(table: Table, row: Row, cell: str, found: list[str]) -> BusdataError:
    return BusdataError(
        f"{table.where(row)}: '{cell}' fits {len(found)} files, such as {found[0]} and {found[1]}. "
        "Write each file's path from the dataset's folder."
    )
