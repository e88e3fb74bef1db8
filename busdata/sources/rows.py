"""Matching the rows of somebody's own table to their images."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from busdata.errors import BusdataError
from busdata.names import ancestors, basename, is_media
from busdata.sources.columns import candidates, mask_columns, names_pictures
from busdata.sources.lookup import Lookup
from busdata.sources.masks import Pairing
from busdata.sources.table import Row, Table, as_path, known
from busdata.sources.tree import Tree

_AFTER_A_NAME = re.compile(r"(?:(?<=\.gz)|(?<=\.\w{3})|(?<=\.\w{4}))\s*[&;|,]\s*")

Sweeps = Mapping[str, Sequence[str]]  # the files of each series, by the path that names it as a whole


@dataclass
class Match:
    column: int  # the one that names the files
    images: list[tuple[Row, str]] = field(default_factory=list)
    without_file: list[Row] = field(default_factory=list)
    by_patient: bool = False  # then `column` holds the patients
    relatives: list[tuple[Row, str]] = field(default_factory=list)  # the patient's images of another side or view
    unplaced: list[tuple[Row, str]] = field(default_factory=list)  # relatives whose side or view is unknown
    undated: list[tuple[Row, str]] = field(default_factory=list)  # relatives that may be of another visit
    sideless: set[Row] = field(default_factory=set)  # rows that name no side, for images of both breasts


def by_row(images: Iterable[tuple[Row, str]]) -> dict[Row, list[str]]:
    rows = defaultdict(list)
    for row, image in images:
        rows[row].append(image)
    return rows


class Matcher:
    """Matches tables to the images of one folder."""

    def __init__(self, images: Sequence[str], masks: Sequence[str], sweeps: Sweeps) -> None:
        self.images, self._masks, self._sweeps = images, masks, sweeps
        self.lookup, self._sweep_lookup = Lookup(images), Lookup(sweeps)

    @cached_property
    def masks(self) -> Lookup:
        return Lookup(self._masks)

    def match(self, table: Table, folder: str) -> Match | None:
        """By path, or by name alone if the table's folders are not these."""
        masks = mask_columns(table)
        columns = candidates(table, "file")
        columns += [at for at in range(len(table.columns)) if at not in columns + masks and names_pictures(table, at)]
        columns += [at for at in candidates(table, "series") if not any(row.cells[at].isdigit() for row in table.rows)]
        for by_name in (False, True):
            if (column := self._best(table, columns, folder, by_name)) is not None:
                return self._by_file(table, column, folder, by_name)
        return None

    def find_mask(self, name: str, folder: str, images: Sequence[str]) -> list[str]:
        """Files named like masks are tried first. A cell without an extension may be just a flag, such as 1."""
        found = self.masks.find(name, folder)
        if not is_media(name):
            return [mask for mask in found if not is_media(mask)]
        return found or [other for other in self.lookup.find(name, folder) if other not in images]

    def _find(self, cell: str, folder: str, by_name: bool) -> list[str]:
        name = basename(as_path(cell)) if by_name else cell
        if name and not is_media(name) and (sweeps := self._sweep_lookup.find(name, folder)):
            return sweeps
        return self.lookup.find(name, folder) or self._sweep_lookup.find(name, folder)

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
                match.images += [(row, image) for image in self._sweeps.get(found[0], found)]
            elif not self.masks.find(cell, folder):
                match.without_file.append(row)
        return match


class Matchers:
    """Among tables in several folders, each speaks for the images nearest to it; a lone one speaks for all."""

    def __init__(self, tree: Tree, pairing: Pairing, sweeps: Sweeps, table_folders: set[str]) -> None:
        self._tree = Tree(tree.root, tuple(sorted(pairing.files())))
        self._pairing, self._sweeps, self._several = pairing, sweeps, len(table_folders) > 1
        self._by_folder: dict[str, Matcher] = {}

    def near(self, folder: str) -> Matcher:
        around = map(self._at, ancestors(folder + "/") if self._several else ())
        return next((matcher for matcher in around if matcher.images), None) or self._at("")

    def _at(self, folder: str) -> Matcher:
        if folder not in self._by_folder:
            images: list[str] = []
            masks: list[str] = []
            for name in self._tree.subtree(folder).files:
                path = f"{folder}/{name}" if folder else name
                (images if path in self._pairing.masks or path in self._pairing.guessed else masks).append(path)
            inside = set(images)
            sweeps = {name: files for name, files in self._sweeps.items() if files[0] in inside}
            self._by_folder[folder] = Matcher(images, masks, sweeps)
        return self._by_folder[folder]

    def named_masks(
        self, table: Table, images: Mapping[Row, Sequence[str]], folder: str
    ) -> dict[Row, list[str | None]]:
        """The masks that each row names for its images, with None for one that is missing."""
        matcher, columns = self.near(folder), mask_columns(table)
        masks: dict[Row, list[str | None]] = {row: [] for row in images}
        for row in images:
            for name in filter(known, (name for at in columns for name in _AFTER_A_NAME.split(row.cells[at]))):
                found = matcher.find_mask(name, folder, images[row])
                if len(found) > 1:
                    raise _ambiguous(table, row, name, found)
                masks[row] += found or [None] * is_media(name)
        return masks


def _ambiguous(table: Table, row: Row, cell: str, found: list[str]) -> BusdataError:
    return BusdataError(
        f"{table.where(row)}: '{cell}' fits {len(found)} files, such as {found[0]} and {found[1]}. "
        "Write each file's path from the dataset's folder."
    )
