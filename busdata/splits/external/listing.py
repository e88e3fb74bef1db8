"""Tell which kind of split the user's paths hold, read it, and leave nothing beside it unread."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from busdata.errors import BusdataError
from busdata.name_index import NameIndex
from busdata.names import (
    as_path,
    bare,
    basename,
    extension,
    fold,
    is_media,
    parent,
    stem,
    words,
)
from busdata.sources.contents import LEFT_OUT, SHEET, exported_files
from busdata.sources.labels import LABEL_WORDS
from busdata.sources.tree import Tree
from busdata.splits.doubts import Command
from busdata.splits.external.entries import (
    Entry,
    Place,
    Sheet,
    StatedColumns,
    fold_in,
    is_trainval,
    may_be_test,
    place_of,
    read_text,
    separate_held_out,
)
from busdata.splits.external.folders import images_in, read_folder, require_nothing_packed, require_parts
from busdata.splits.external.json import NNUNET
from busdata.splits.external.lists import TABLES, has_header, levels_of, read_file, read_files, short_name
from busdata.splits.external.sidecars import tables_inside, tables_next_to

_TEXTS = {"txt", "lst", "list"}
_LISTS = TABLES | _TEXTS | {"csv", "tsv"}

_GIVE_PATHS = "give the lists and folders that are meant as paths of their own."

_REPORTS = {"readme", "license", "licence", "copying", "citation", "changelog", "requirements", "config", "log"}
_REPORTS |= {"history", "metrics", "results", "stats", "statistics", "summary"}
_NOTES = _REPORTS | {"notes", "info", "description", "classes", "categories", "labelmap", "checksums"}


@dataclass(frozen=True)
class Listing:
    """What somebody's files or folders say, before their names are matched to samples."""

    entries: list[Entry]
    read: tuple[str, ...]  # the files and folders that gave them
    folders: tuple[Tree, ...] = ()  # whose images are the split's own, and may be new to the workspace
    beside: tuple[Sheet, ...] = ()  # the other tables in its folders, which may have its patients
    title: str = ""  # the paths as the user gave them
    command: Command = field(default_factory=Command)


def read_listing(paths: Sequence[Path], command: Command | None = None) -> Listing:
    """Read the split at the user's paths. One folder holds a whole split, and each of several paths is a part."""
    command = command or Command()
    paths = [path.expanduser().absolute() for path in paths]
    folders = [path for path in paths if path.is_dir() or extension(path.name) == "zip"]
    if len(paths) == 1 and folders:
        tree = Tree.scan(paths[0])
        listing = _read_whole_folder(tree, command.columns)
        beside = list(tables_inside(tree, _files_read(listing), command.columns))
    else:
        listing = _read_parts(paths, folders, command.columns)
        beside = []
        for tree in listing.folders:
            beside += tables_inside(tree, _files_read(listing), command.columns)
        beside += tables_next_to(paths, _files_read(listing), command.columns)
    entries = _as_folds(separate_held_out(listing.entries))
    _require_stated_columns([*_sheets(entries), *beside], command.columns)
    return replace(listing, entries=entries, beside=tuple(beside), command=command)


def _sheets(entries: Sequence[Entry]) -> list[Sheet]:
    return list(dict.fromkeys(entry.sheet for entry in entries if entry.sheet))


def _files_read(listing: Listing) -> set[Path]:
    """List the files that gave the split, but not trainval.csv, whose repeated rows were dropped."""
    paths = set()
    for path in map(Path, listing.read):
        if not is_trainval(path.stem):
            paths |= {path, path.resolve()}
    return paths


def _require_stated_columns(sheets: Sequence[Sheet], stated: StatedColumns) -> None:
    for name, header in stated.items():
        if header and all(sheet.table.find(header) is None for sheet in sheets):
            found = (f"{basename(sheet.table.name)} has {', '.join(sheet.table.columns)}" for sheet in sheets)
            raise BusdataError(
                f"No table has the column '{header}' that --column {name} names: "
                f"{'; '.join(dict.fromkeys(found)) or 'there is no table'}. Correct it, or omit it."
            )


def _read_parts(paths: list[Path], folders: list[Path], stated: StatedColumns) -> Listing:
    """Read files and folders that are each a part of the split, or one file that is all of it."""
    if len(paths) == 1 and _is_sheet_of_export(paths[0]):
        return _read_sheet(Tree.scan(paths[0].parent), stated)
    trees = tuple(map(Tree.scan, folders))
    entries = read_files([path for path in paths if path not in folders], stated)
    for path, tree in zip(folders, trees, strict=True):
        found = read_folder(tree, levels_of(path))
        if not found:
            raise BusdataError(f"{path} is no part with images. Give folders named like train, val, test or fold0.")
        require_parts(tree, found)
        entries += found
    return Listing(entries, tuple(map(str, paths)), trees)


def _read_whole_folder(tree: Tree, stated: StatedColumns) -> Listing:
    """Read a folder that holds a whole split: as nnU-Net's, by its part folders, as an export, or by its lists."""
    folds = _nnunet_folds(tree)
    if folds:
        return _read_lists(tree, [folds], stated)
    entries = read_folder(tree)
    pictured = {entry.name.path: entry.place for entry in entries if entry.seems == "image"}
    if len(set(pictured.values())) > 1:
        require_parts(tree, entries)
        _require_every_part(entries, _placed_documents(tree))
        require_nothing_packed(tree)
        _require_same_split(entries, _listed_beside(tree, stated))
        return Listing(entries, (f"the folders in {tree.root}",), (tree,))
    if SHEET in exported_files(tree):
        return _read_export(tree, stated)
    named = (name for name in tree.files if extension(name) in _LISTS and place_of([stem(name)]))
    lists = [name for name in named if not _is_report(tree.path(name))]
    if not lists:
        raise BusdataError(
            f"{tree.root} holds no split. It needs two folders of images such as train and test, or lists such as "
            "train.txt and test.txt. For a table or a JSON file, give the file itself."
        )
    listing = _read_lists(tree, lists, stated)
    _require_every_part(listing.entries, pictured | _placed_documents(tree, lists))
    _require_no_other_list(listing.entries, _other_lists(tree, lists, stated))
    return listing


def _nnunet_folds(tree: Tree) -> str | None:
    """Find the splits_final.json of the folder itself, or of the only dataset in nnUNet_raw."""
    if NNUNET in tree.files:
        return NNUNET
    nested = [name for name in tree.files if basename(name) == NNUNET]
    if len(nested) != 1:
        return None
    dataset = parent(nested[0]) + "/"
    is_alone = all(image.startswith(dataset) for image in images_in(tree))
    has_images = any(name.startswith(dataset + "imagesTr/") for name in tree.files)
    return nested[0] if is_alone and has_images else None


def _read_export(tree: Tree, stated: StatedColumns) -> Listing:
    """Read an export by the files that its consumer reads, which somebody may have edited, or else by its sheet."""
    jsons = (name for name in tree.files if extension(name) == "json")
    consumed = [name for name in jsons if name == "datalist.json" or parent(name) == "annotations"]
    if consumed:
        return _read_lists(tree, consumed, stated)
    return _read_sheet(tree, stated)


def _read_sheet(export: Tree, stated: StatedColumns) -> Listing:
    """Read an export's sheet by its images, since its sample ids may be another workspace's."""
    return _read_lists(export, [SHEET], {"image": "image", **stated})


def _is_sheet_of_export(path: Path) -> bool:
    return path.name == SHEET and path.with_name(LEFT_OUT).exists() and path.with_name("images").is_dir()


def _listed_beside(tree: Tree, stated: StatedColumns) -> Iterator[Entry]:
    """Read the tables and lists among part folders. The rows of one that gives no parts count as excluded.

    Only a file that is called a split must be readable.
    """
    for name in tree.files:
        kind = extension(name)
        is_called_split = not {"split", "splits"}.isdisjoint(words(stem(name)))
        is_table = kind in _LISTS - _TEXTS
        is_list = kind in (*_TEXTS, "json") and (is_called_split or _is_list(name))
        if not (is_table or is_list) or _is_report(tree.path(name)):
            continue
        place = place_of(bare(name).split("/"))
        readings = [place] if place or is_called_split else [None, Place("excluded")]
        for given in readings:
            try:
                yield from read_file(tree.path(name), given, stated)
                break
            except BusdataError:
                if is_called_split and not _is_note(name):
                    raise


def _is_list(name: str) -> bool:
    """Whether a text or JSON file lists a part. Within a part it is an annotation, and trainval names two."""
    if place_of(parent(name).split("/")) or is_trainval(stem(name)):
        return False
    return extension(name) == "json" or place_of([stem(name)]) is not None


def _placed_documents(tree: Tree, read: Collection[str] = ()) -> dict[Path, Place]:
    """Find the lists, tables and JSON files that were not read, and whose paths name a place."""
    placed = {}
    for name in tree.files:
        if extension(name) in (*_LISTS, "json") and name not in read:
            place = _place_named(name)
            if place and not _is_report(tree.path(name)):
                placed[tree.path(name)] = place
    return placed


def _place_named(name: str) -> Place | None:
    """Find the place that a file's path names. A file of all the folds stands for the first."""
    of_folds = basename(name) == NNUNET or not {"fold", "folds", "kfold"}.isdisjoint(words(stem(name)))
    return place_of(bare(name).split("/")) or (Place("train", 0) if of_folds else None)


def _other_lists(tree: Tree, lists: list[str], stated: StatedColumns) -> dict[Path, list[Entry] | None]:
    """Read the other lists and tables in the folders of the `lists`. A table that gives no names is left out."""
    folders = set(map(parent, lists))
    others: dict[Path, list[Entry] | None] = {}
    for name in tree.files:
        if extension(name) in _LISTS and parent(name) in folders and name not in lists:
            try:
                others[tree.path(name)] = read_file(tree.path(name), Place("excluded"), stated)
            except BusdataError:
                if extension(name) in _TEXTS and tree.size(name):
                    others[tree.path(name)] = None
    return others


def _read_lists(tree: Tree, lists: list[str], stated: StatedColumns) -> Listing:
    """Read a folder by its lists. Its images are the split's own if there are enough of them; a plot is not."""
    paths = list(map(tree.path, lists))
    entries = read_files(paths, stated)
    has_own_images = 2 * len(images_in(tree)) >= len({entry.name for entry in entries})
    return Listing(entries, tuple(map(str, paths)), (tree,) if has_own_images else ())


def _as_folds(entries: list[Entry]) -> list[Entry]:
    """Take train/fold0 and train/fold1 for folds, not rounds: they have no other parts, and hold different names."""
    numbered = [entry for entry in entries if fold_in(entry.place.round or "") is not None]
    places = {entry.place for entry in numbered}
    are_of_one_part = len(places) > 1 and len({(place.part, place.fold) for place in places}) == 1
    names_differ = 2 * len({entry.name.spellings for entry in numbered}) > len(numbered)
    if not (are_of_one_part and names_differ):
        return entries
    folds = {place: Place("train", fold_in(place.round or "")) for place in places}
    return [entry._replace(place=folds.get(entry.place, entry.place)) for entry in entries]


def _require_every_part(entries: Sequence[Entry], others: Mapping[Path, Place]) -> None:
    """Refuse a file that was not read, and whose path names a part or fold that the split lacks."""
    listed = set(map(short_name, entries))
    places = {entry.place for entry in entries}
    parts = set(map(_role, places))
    has_folds = any(map(_in_fold, places))
    for path, place in others.items():
        known = _role(place) in parts and (has_folds or not _in_fold(place))
        if not known and place.part != "excluded" and fold(stem(path.name)) not in listed:
            raise BusdataError(
                f"{path} belongs to a part or fold that the rest of the split lacks. Move it away, or {_GIVE_PATHS}"
            )


def _require_no_other_list(entries: Sequence[Entry], others: Mapping[Path, Sequence[Entry] | None]) -> None:
    """Refuse a further list beside the lists. Each of the `others` has its entries, or None if it is unreadable."""
    parts = defaultdict(set)
    for entry in entries:
        parts[entry.place].add(short_name(entry))
    patients_unless_listed = {"patient"} - {entry.name.kind for entry in entries}
    for path, found in others.items():
        names = set(map(short_name, found or ()))
        lists_classes = bool(names) and names <= {*LABEL_WORDS, "background"}
        annotates_an_image = any(fold(path.stem) in part for part in parts.values())
        lists_the_dataset = sum(2 * len(part & names) > len(part) for part in parts.values()) > 1
        lists_patients = found is not None and {entry.name.kind for entry in found} <= patients_unless_listed
        if not (_is_note(path.name) or lists_classes or annotates_an_image or lists_the_dataset or lists_patients):
            raise BusdataError(
                f"{path} may list images, but its name is no part. Rename it like test.txt, or {_GIVE_PATHS}"
            )


def _role(place: Place) -> tuple[str, bool]:
    return place.part, may_be_test(place.spelling)


def _in_fold(place: Place) -> bool:
    return place.fold is not None or place.round is not None


def _is_note(name: str) -> bool:
    return not _NOTES.isdisjoint(words(stem(name)))


def _is_report(path: Path) -> bool:
    """Whether a file is a log or a result, as train_log.txt is. test_results.csv is a part if it names images."""
    if extension(path.name) in ("txt", "csv", "tsv", "json") and not _REPORTS.isdisjoint(words(path.stem)):
        with suppress(BusdataError):
            return not has_header(path, {}) and not any(map(is_media, re.findall(r"\w\.\w+", read_text(path))))
    return False


def _require_same_split(files: Sequence[Entry], listed: Iterable[Entry]) -> None:
    """Refuse a table or list that puts a file elsewhere than the folders do.

    `files` lie in the folders, and `listed` are the rows and lines beside them.
    """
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
