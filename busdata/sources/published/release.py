"""Read a published dataset: find it in a tree, account for every file, and add any patient ids of the user's."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from os.path import commonpath
from pathlib import Path

from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.kinds import kind_of
from busdata.names import is_picture
from busdata.sources.columns import found_tables, may_have_patients, table_files
from busdata.sources.contents import unsupported
from busdata.sources.folder.masks import orphan_findings
from busdata.sources.folder.read import read_folder
from busdata.sources.published.download import (
    Document,
    Download,
    File,
    Folder,
    Naming,
    by_folder,
    matching_files,
    name_in,
    repeated,
)
from busdata.sources.published.sheets import Sheet
from busdata.sources.record import Card, Item, Options, PatientRule, Record, Source, unexplained
from busdata.sources.table import compact
from busdata.sources.tree import Tree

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
            return tree.subtree(name_in(tree, root, branches.pop()))
        return tree.subtree(name_in(tree, root))

    def is_certain(self, given: Tree, located: Tree) -> bool:
        """Whether this is the release, and no look-alike.

        Names alone may be anybody's, unless they are distinctive or there are exactly as many as were released.
        """
        download = self._download(located)
        if download is None or self.disproof(download):
            return False
        strays = _strays(download)
        mostly = len(download.images) + len(download.masks) > len(strays)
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
        if self.card.patients:
            yield from items
        else:
            yield from _with_users_patients(items, download)
        yield from repeated(repeated_images + repeated_masks)
        yield from _left_out(found)

    def _download(self, tree: Tree) -> Download | None:
        """Gather the release's files. Of several folders that have such, that with its name counts, or the fullest."""
        folders = by_folder(tree)
        images = list(matching_files(tree, folders, self.images))
        masks = list(matching_files(tree, folders, self.masks)) if images else []
        taken = {mask.name for mask in masks}
        images = [image for image in images if image.name not in taken]
        if not images:
            return None
        extras = list(matching_files(tree, folders, self.extras))
        originals, _ = _without_repeats(images)
        homes = Counter(image.home for image in originals)
        if self.distinctive:
            return Download(self.card, tree, _common(set(homes)), images, masks, extras)
        home = max(homes, key=lambda folder: (self._is_its_name(folder), homes[folder]))
        return Download(self.card, tree, home, _in_home(images, home), _in_home(masks, home), _in_home(extras, home))

    def _is_its_name(self, folder: Folder) -> bool:
        return re.search(self.folder, compact(folder[-1])) is not None

    def _has_other_tables(self, tree: Tree) -> bool:
        for name in table_files(tree):
            table = Document(tree, name)
            if not (self.sheet and (self.sheet.is_named(table) or self.sheet.is_in(table))):
                return True
        return False


def _in_home(files: Iterable[File], home: Folder) -> list[File]:
    """The files under one top folder, with the second copies that lie beside it."""
    return [file for file in files if file.home == home or file["repeat"]]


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
    """Findings for the masks without an image, and for the files that are not the release's."""
    if download.masks:
        identities = {image.identity for image in download.images}
        yield from orphan_findings(mask.name for mask in download.masks if mask.identity not in identities)
    strays = _strays(download)
    for name in strays:
        yield unexplained(name, download.card)
    others = set(_unknown(download)).difference(strays)
    yield from unsupported(Tree(download.tree.root, tuple(sorted(others))))


def _with_users_patients(items: Sequence[Record | Finding], download: Download) -> Iterator[Item]:
    """Add the patients that the user's patterns or tables give. They are read as for anybody's folder."""
    tree, stated = download.tree, download.options
    table = stated.table if stated.table and stated.table.absolute() not in download.used else None
    options = Options(table, patterns=stated.patterns or (), columns=stated.columns, exact_ids=stated.exact_ids)
    unused_tables = tuple(name for name in table_files(tree) if tree.path(name) not in download.used)
    found = found_tables(Tree(tree.root, unused_tables), options)
    if not (table or options.patterns or options.columns or any(may_have_patients(one) for one, _ in found)):
        yield from items
        return

    images = [item.path for item in items if isinstance(item, Record)]
    own, rules, findings = {}, [], []
    for item in read_folder(Tree(tree.root, tuple(sorted([*images, *unused_tables]))), options):
        if isinstance(item, Record) and item.patient:
            own[item.path] = item
        elif isinstance(item, PatientRule):
            rules.append(item)
        elif isinstance(item, Finding) and item.check.startswith(("missing-", "unfit-")):
            findings.append(item)
    if table and not own and not any(rule.doubts for rule in rules) and "patient" not in options.columns:
        raise BusdataError(
            f"{table} gives no patients, and {download.card.title} takes nothing else from a table. "
            "Add a column 'patient', or omit --table."
        )
    for item in items:
        if isinstance(item, Record) and item.path in own:
            item = _with_patient(item, own[item.path])
        yield item
    yield from rules
    yield from findings


def _with_patient(released: Record, own: Record) -> Record:
    """Give a released record the user's patient.

    An id that the publishers gave, as in an erratum, still binds. Their series stay under their own names.
    """
    keys = own.patient_keys
    if released.patient:
        keys += (f"released {released.patient}",)
    return replace(
        released, patient=own.patient, written_id=own.written_id, patient_keys=keys, private=True, series_from="folder"
    )
