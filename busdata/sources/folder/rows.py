"""Match the rows of the user's tables to the images and masks that they name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from busdata.errors import BusdataError
from busdata.name_index import Lookup
from busdata.names import ancestors, as_path, basename, is_media
from busdata.sources.columns import candidates, mask_columns, names_pictures
from busdata.sources.folder.masks import Pairing
from busdata.sources.table import Table, TableRow, known
from busdata.sources.tree import Tree

_AFTER_A_NAME = re.compile(r"(?:(?<=\.gz)|(?<=\.\w{3})|(?<=\.\w{4}))\s*[&;|,]\s*")

SeriesFiles = Mapping[str, Sequence[str]]  # the files of each series, by the path that names it as a whole
NamedMasks = list[str | None]  # None for one that is named but missing


@dataclass
class MatchedRows:
    """The images that each row of a table speaks for."""

    column: int  # the one that names the files
    images: list[tuple[TableRow, str]] = field(default_factory=list)
    without_file: list[TableRow] = field(default_factory=list)
    by_patient: bool = False  # then `column` holds the patients, and the fields below apply
    relatives: list[tuple[TableRow, str]] = field(default_factory=list)  # the patient's images of another side or view
    unplaced: list[tuple[TableRow, str]] = field(default_factory=list)  # relatives whose side or view is unknown
    undated: list[tuple[TableRow, str]] = field(default_factory=list)  # relatives that may be of another visit
    sideless: set[TableRow] = field(default_factory=set)  # rows that name no side, for images of both breasts


def by_row(images: Iterable[tuple[TableRow, str]]) -> dict[TableRow, list[str]]:
    rows = defaultdict(list)
    for row, image in images:
        rows[row].append(image)
    return rows


class RowMatcher:
    """Matches tables to the files under one folder. The `folder` of its methods is the table's own."""

    def __init__(self, images: Sequence[str], masks: Sequence[str], series: SeriesFiles) -> None:
        self.images = images
        self._masks = masks
        self._series = series
        self._image_lookup = Lookup(images)
        self._series_lookup = Lookup(series)

    @cached_property
    def _mask_lookup(self) -> Lookup:
        return Lookup(self._masks)

    def match(self, table: Table, folder: str) -> MatchedRows | None:
        """Match the rows by path, or by name alone if the table's folders are not these. None if no row fits."""
        columns = _file_columns(table)
        for by_name in (False, True):
            for column in columns:
                if any(self._find(row.cells[column], folder, by_name) for row in table.rows):
                    return self._match_column(table, column, folder, by_name)
        return None

    def named_masks(
        self, table: Table, images: Mapping[TableRow, Sequence[str]], folder: str
    ) -> dict[TableRow, NamedMasks]:
        """The masks that each row names for its images."""
        columns = mask_columns(table)
        masks: dict[TableRow, NamedMasks] = {}
        for row in images:
            masks[row] = []
            for column in columns:
                for name in filter(known, _AFTER_A_NAME.split(row.cells[column])):
                    found = self._find_mask(name, folder, images[row])
                    if len(found) > 1:
                        raise _ambiguous(table, row, name, found)
                    if found:
                        masks[row].append(found[0])
                    elif is_media(name):
                        masks[row].append(None)
        return masks

    def _match_column(self, table: Table, column: int, folder: str, by_name: bool) -> MatchedRows:
        matched = MatchedRows(column)
        for row in table.rows:
            cell = row.cells[column]
            found = self._find(cell, folder, by_name)
            if len(found) > 1:
                raise _ambiguous(table, row, cell, found)
            if found:
                for image in self._series.get(found[0], found):
                    matched.images.append((row, image))
            elif not self._mask_lookup.find(cell, folder):
                matched.without_file.append(row)
        return matched

    def _find(self, cell: str, folder: str, by_name: bool) -> list[str]:
        """The images or series that a cell fits. One without an extension is first taken for a series."""
        name = basename(as_path(cell)) if by_name else cell
        if name and not is_media(name):
            return self._series_lookup.find(name, folder) or self._image_lookup.find(name, folder)
        return self._image_lookup.find(name, folder) or self._series_lookup.find(name, folder)

    def _find_mask(self, name: str, folder: str, images: Sequence[str]) -> list[str]:
        """The files that a mask's name fits: those named like masks, or else images other than the row's own."""
        found = self._mask_lookup.find(name, folder)
        if not is_media(name):  # it may be just a flag, such as 1
            return [mask for mask in found if not is_media(mask)]
        return found or [other for other in self._image_lookup.find(name, folder) if other not in images]


class RowMatchers:
    """Gives each table its matcher. Tables in several folders speak for the images nearest to each; one for all."""

    def __init__(self, tree: Tree, pairing: Pairing, series: SeriesFiles, table_folders: set[str]) -> None:
        self._tree = Tree(tree.root, tuple(sorted(pairing.files())))
        self._pairing = pairing
        self._series = series
        self._in_several_folders = len(table_folders) > 1
        self._by_folder: dict[str, RowMatcher] = {}

    def near(self, folder: str) -> RowMatcher:
        if self._in_several_folders:
            for level in ancestors(folder + "/"):
                matcher = self._under(level)
                if matcher.images:
                    return matcher
        return self._under("")

    def _under(self, folder: str) -> RowMatcher:
        if folder not in self._by_folder:
            images, masks = [], []
            for name in self._tree.subtree(folder).files:
                path = f"{folder}/{name}" if folder else name
                if path in self._pairing.masks or path in self._pairing.guessed:
                    images.append(path)
                else:
                    masks.append(path)
            inside = set(images)
            series = {name: files for name, files in self._series.items() if files[0] in inside}
            self._by_folder[folder] = RowMatcher(images, masks, series)
        return self._by_folder[folder]


def _file_columns(table: Table) -> list[int]:
    """The columns that may name files or series, likeliest first.

    Columns of file names rule out those of bare ids, whose row numbers may fit 1.png by chance.
    """
    masks = mask_columns(table)
    columns = candidates(table, "file")
    for column in range(len(table.columns)):
        if column not in columns + masks and names_pictures(table, column):
            columns.append(column)
    for column in candidates(table, "series"):
        if not any(map(str.isdigit, table.cells(column))):
            columns.append(column)
    return [column for column in columns if names_pictures(table, column)] or columns


def _ambiguous(table: Table, row: TableRow, cell: str, found: list[str]) -> BusdataError:
    return BusdataError(
        f"{table.where(row)}: '{cell}' fits {len(found)} files, such as {found[0]} and {found[1]}. "
        "Write each file's path from the dataset's folder."
    )
