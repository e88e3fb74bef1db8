"""What the readers of published datasets share: finding a release in a tree, and accounting for every file."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from os.path import commonpath
from pathlib import Path

from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.kinds import kind_of
from busdata.names import is_picture
from busdata.sources.masks import Pairing
from busdata.sources.published.download import Document, Download, repeated
from busdata.sources.published.naming import File, Folder, Naming, by_folder, named_so
from busdata.sources.published.patients import with_users_patients
from busdata.sources.published.sheets import Sheet
from busdata.sources.record import Card, Item, Options, Record, Source, unexplained
from busdata.sources.table import compact
from busdata.sources.tree import Tree
from busdata.sources.unread import unsupported
from busdata.sources.user_tables import table_files

_NOTHING = Naming("(?!)", "")


@dataclass(frozen=True)
class Release:
    """A published dataset: how its files are named, what proves a folder to be it, and how to `describe` its images."""

    card: Card
    describe: Callable[[Download], Iterator[Record | Finding]]
    images: Naming
    masks: Naming = _NOTHING
    extras: Naming = _NOTHING
    folder: str = "(?!)"  # a pattern for the name of its top folder, in lower case and without punctuation
    sheet: Sheet | None = None
    proof: Callable[[Download], bool] = lambda download: False  # something that only the release has
    disproof: Callable[[Download], bool] = lambda download: False  # something that only its look-alike has
    distinctive: bool = False  # nobody else names files like this

    @property
    def source(self) -> Source:
        return Source(self.card, self.locate, self.read, self.is_certain)

    def locate(self, tree: Tree) -> Tree | None:
        download = self._download(tree)
        if download is None:
            return None
        root = _common({file.home for file in download.images + download.masks})
        branches = {file["branch"] for file in download.images}
        if len(branches) == 1 and root == download.images[0].home:  # the same root whether it or its parent is given
            root = (*root, *filter(None, branches))
        return tree.subtree("/".join(root[len(tree.root.parts) :]))

    def is_certain(self, given: Tree, located: Tree) -> bool:
        """Names alone may be anybody's, unless they are distinctive or there are exactly as many as were released."""
        download = self._download(located)
        if download is None or self.disproof(download):
            return False
        fitting, strays = len(download.images + download.masks), len(_strays(download))
        mostly = fitting > strays
        if (mostly and self._is_its_name(download.home)) or self.proof(download):
            return True
        if self.sheet and self.sheet.lists_images(download):
            return True
        complete = mostly and len(download.images) == self.card.images and bool(download.masks)
        return (complete or (self.distinctive and not strays)) and not self._has_other_tables(given)

    def read(self, tree: Tree, options: Options) -> Iterator[Item]:
        found = self._download(tree)
        assert found is not None, "`read` takes the tree that `locate` gave"
        images, repeated_images = _without_repeats(found.images)
        masks, repeated_masks = _without_repeats(found.masks)
        download = replace(found, images=images, masks=masks, options=options)
        items = list(self.describe(download))
        if self.card.patients and (options.patterns or options.columns):
            raise BusdataError(
                f"{self.card.title} has its own patient ids and table, so --pattern and --column do not apply. "
                "Omit them, or read the files as your own with --source folder."
            )
        yield from items if self.card.patients else with_users_patients(items, download)
        yield from repeated(repeated_images + repeated_masks)
        yield from _left_out(found)

    def _download(self, tree: Tree) -> Download | None:
        """Of several folders with such names, the one that says it is the release, or else the fullest."""
        folders = by_folder(tree)
        images = list(named_so(tree, folders, self.images))
        masks = list(named_so(tree, folders, self.masks)) if images else []
        taken = {mask.name for mask in masks}
        if not (images := [image for image in images if image.name not in taken]):
            return None
        homes = Counter(image.home for image in _without_repeats(images)[0])
        home = (
            _common(set(homes)) if self.distinctive else max(homes, key=lambda at: (self._is_its_name(at), homes[at]))
        )
        images, masks, extras = (
            [file for file in files if self.distinctive or file.home == home or file["repeat"]]
            for files in (images, masks, named_so(tree, folders, self.extras))
        )
        return Download(self.card, tree, home, images, masks, extras)

    def _is_its_name(self, folder: Folder) -> bool:
        return re.search(self.folder, compact(folder[-1])) is not None

    def _has_other_tables(self, tree: Tree) -> bool:
        sheet, tables = self.sheet, (Document(tree, name) for name in table_files(tree))
        return any(not (sheet and (sheet.is_named(table) or sheet.is_in(table))) for table in tables)


def _common(folders: set[Folder]) -> Folder:
    return Path(commonpath([Path(*folder) for folder in folders])).parts


def _without_repeats(files: list[File]) -> tuple[list[File], list[str]]:
    """The files to read, and the names of the second copies."""
    originals = {file.key for file in files if not file["repeat"]}
    copies = {file.name for file in files if file["repeat"] and file.key in originals}
    return [file for file in files if file.name not in copies], sorted(copies)


def _unknown(download: Download) -> list[str]:
    known = {file.name for file in download.images + download.masks + download.extras}
    return [name for name in download.tree.files if name not in known]


def _strays(download: Download) -> list[str]:
    """Files that hold images, and bear none of the release's names."""
    return [name for name in _unknown(download) if is_picture(name) or kind_of(download.tree, name)]


def _left_out(download: Download) -> Iterator[Finding]:
    identities, strays = {image.identity for image in download.images if download.masks}, _strays(download)
    yield from Pairing({}, [mask.name for mask in download.masks if mask.identity not in identities]).findings()
    yield from (unexplained(name, download.card) for name in strays)
    yield from unsupported(Tree(download.tree.root, tuple(sorted(set(_unknown(download)) - set(strays)))))
