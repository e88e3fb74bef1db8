"""Tell which kind of split the user's paths hold, and read it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from busdata.errors import BusdataError
from busdata.sources.names import bare, basename, extension, parent, stem, words
from busdata.sources.table import UNREAD_WORKBOOKS, WORKBOOKS
from busdata.sources.tree import Tree
from busdata.splits.foreign.beside import with_listed
from busdata.splits.foreign.datalists import NNUNET, read_datalist
from busdata.splits.foreign.entries import Entry, Place
from busdata.splits.foreign.folders import images_in, read_folder, require_parts
from busdata.splits.foreign.held_out import separate_held_out
from busdata.splits.foreign.lists import has_header, read_list
from busdata.splits.foreign.places import fold_called, fold_in, is_trainval, part_in, place_of
from busdata.splits.foreign.tables import PARQUET, read_table_file
from busdata.splits.foreign.unread import require_every_part, require_no_other_list, short_name

_TABLES = {*WORKBOOKS, *UNREAD_WORKBOOKS, *PARQUET}
_TEXTS = {"txt", "lst", "list"}
_LISTS = _TABLES | _TEXTS | {"csv", "tsv"}


@dataclass(frozen=True)
class Listing:
    entries: list[Entry]
    read: tuple[str, ...]  # the files and folders that gave them
    folders: tuple[Tree, ...] = ()  # whose images are the split's own, and may be new to the workspace


def read_listing(paths: Sequence[Path]) -> Listing:
    """One folder holds a whole split, and one of several paths is a part of it."""
    listing = _listing([path.expanduser().absolute() for path in paths])
    return replace(listing, entries=_as_folds(separate_held_out(listing.entries)))


def _listing(paths: list[Path]) -> Listing:
    folders = [path for path in paths if path.is_dir() or extension(path.name) == "zip"]
    if len(paths) == 1 and folders:
        return _whole_folder(Tree.scan(paths[0]))
    trees = tuple(map(Tree.scan, folders))
    entries = _files([path for path in paths if path not in folders])
    for path, tree in zip(folders, trees, strict=True):
        if not (found := read_folder(tree, _levels(path))):
            raise BusdataError(f"{path} is no part with images. Give folders named like train, val, test or fold0.")
        require_parts(tree, found)
        entries += found
    return Listing(entries, tuple(map(str, paths)), trees)


def _whole_folder(tree: Tree) -> Listing:
    if NNUNET in tree.files:
        return _listed_in(tree, [NNUNET])
    entries = read_folder(tree)
    pictured = {entry.name.path: entry.place for entry in entries if entry.seems == "image"}
    if len(set(pictured.values())) > 1:
        require_parts(tree, entries)
        require_every_part(entries, _placed_documents(tree))
        return Listing(with_listed(entries, _told_beside(tree)), (f"the folders in {tree.root}",), (tree,))
    lists = [name for name in tree.files if extension(name) in _LISTS and place_of([stem(name)])]
    if not lists:
        raise BusdataError(
            f"{tree.root} holds no split. It needs two folders of images such as train and test, or lists such as "
            "train.txt and test.txt. For a table or a JSON file, give the file itself."
        )
    listing = _listed_in(tree, lists)
    require_every_part(listing.entries, pictured | _placed_documents(tree, lists))
    require_no_other_list(listing.entries, _beside(tree, lists))
    return listing


def _told_beside(tree: Tree) -> Iterator[Entry]:
    """What the tables and lists among part folders say. The rows of one that gives no parts count as excluded."""
    for name in tree.files:
        of_split, kind = not {"split", "splits"}.isdisjoint(words(stem(name))), extension(name)
        if kind in _LISTS - _TEXTS or (kind in (*_TEXTS, "json") and (of_split or _is_list(name))):
            place = place_of(bare(name).split("/"))
            for given in [place] if place or of_split else [None, Place("excluded")]:
                with nullcontext() if of_split else suppress(BusdataError):
                    yield from _file(tree.path(name), given)
                    break


def _is_list(name: str) -> bool:
    """Within a part, a text or JSON file is one image's annotation; and trainval.txt names two parts."""
    if place_of(parent(name).split("/")) or is_trainval(stem(name)):
        return False
    return extension(name) == "json" or place_of([stem(name)]) is not None


def _placed_documents(tree: Tree, read: Collection[str] = ()) -> dict[Path, Place]:
    names = (name for name in tree.files if extension(name) in (*_LISTS, "json") and name not in read)
    return {tree.path(name): place for name in names if (place := _place_named(name))}


def _place_named(name: str) -> Place | None:
    """A file of all the folds stands for the first."""
    of_folds = basename(name) == NNUNET or not {"fold", "folds", "kfold"}.isdisjoint(words(stem(name)))
    return place_of(bare(name).split("/")) or (Place("train", 0) if of_folds else None)


def _beside(tree: Tree, lists: list[str]) -> dict[Path, list[Entry] | None]:
    """What the other lists and tables in their folders would name. A table that gives no names is left out."""
    folders, others = set(map(parent, lists)), dict[Path, list[Entry] | None]()
    for name in tree.files:
        if extension(name) in _LISTS and parent(name) in folders and name not in lists:
            try:
                others[tree.path(name)] = _file(tree.path(name), Place("excluded"))
            except BusdataError:
                if extension(name) in _TEXTS and tree.size(name):
                    others[tree.path(name)] = None
    return others


def _listed_in(tree: Tree, lists: list[str]) -> Listing:
    """The folder's images are the split's own if there are enough of them; a plot beside the lists is not."""
    paths = list(map(tree.path, lists))
    entries = _files(paths)
    own = 2 * len(images_in(tree)) >= len({entry.name for entry in entries})
    return Listing(entries, tuple(map(str, paths)), (tree,) * own)


def _files(paths: list[Path]) -> list[Entry]:
    places = {path: place_of(_levels(path)) for path in paths}
    read = _without_repeats({path: _file(path, place) for path, place in places.items()})
    for path, entries in read.items() if len(paths) > 1 else ():
        _require_agreement(path, places[path], entries)
    turns = _numbered_rounds(read)
    return [
        entry._replace(place=entry.place._replace(round=turns[path])) if path in turns else entry
        for path, entries in read.items()
        for entry in entries
    ]


def _without_repeats(read: dict[Path, list[Entry]]) -> dict[Path, list[Entry]]:
    """Beside train.txt and val.txt, trainval.txt keeps only the names that neither has."""
    joint = [path for path in read if is_trainval(path.stem)]
    halves = [path for path in read if path not in joint and part_in(path.stem) in ("train", "val")]
    if not joint or len({part_in(path.stem) for path in halves}) < 2:
        return read
    divided = {short_name(entry) for path in halves for entry in read[path]}
    return read | {path: [entry for entry in read[path] if short_name(entry) not in divided] for path in joint}


def _file(path: Path, place: Place | None) -> list[Entry]:
    if extension(path.name) == "json":
        return _with_nnunet_images(path, read_datalist(path, place))
    if place and extension(path.name) not in _TABLES and not has_header(path):
        return read_list(path, place)
    return read_table_file(path, place)


def _require_agreement(path: Path, named: Place | None, entries: list[Entry]) -> None:
    """A table that was cut into train.csv and test.csv may still have the column of an older split."""
    if not named or named.fold is not None:
        return
    allowed = {named.part, "excluded", *["val"] * (named.part == "train")}
    if other := next((entry for entry in entries if entry.place.part not in allowed), None):
        raise BusdataError(
            f"{other.where} says {other.place.part}, but the name {path.name} says {named.part}. "
            "Remove the column that is out of date, or rename the file."
        )


def _with_nnunet_images(path: Path, entries: list[Entry]) -> list[Entry]:
    """In nnU-Net's own folder a case is a file in imagesTr, and imagesTs is the test part."""
    training, test = path.with_name("imagesTr"), path.with_name("imagesTs")
    if path.name != NNUNET or not training.is_dir():
        return entries
    files = {stem(name): f"imagesTr/{name}" for name in Tree.scan(training).files}
    names = (entry.name for entry in entries)
    found = (name._replace(spellings=(files.get(name.spellings[0], name.spellings[-1]),)) for name in names)
    entries = [entry._replace(name=name) for entry, name in zip(entries, found, strict=True)]
    return entries + (read_folder(Tree.scan(test), ("test",)) if test.is_dir() else [])


def _numbered_rounds(read: dict[Path, list[Entry]]) -> dict[Path, str]:
    """train_1.txt and val_1.txt are a round if the files of each number divide the same names."""
    numbered = {
        path: f"fold {int(found[0])}"
        for path, entries in read.items()
        if (found := re.search(r"\d+$", path.stem)) and all(entry.place[1:3] == (None, None) for entry in entries)
    }
    names: dict[str, set[tuple[str, ...]]] = defaultdict(set)
    for path, turn in numbered.items():
        names[turn] |= {entry.name.spellings for entry in read[path]}
    return numbered if len(names) > 1 and len(set(map(frozenset, names.values()))) == 1 else {}


def _as_folds(entries: list[Entry]) -> list[Entry]:
    """train/fold0 and train/fold1 are folds, not rounds: they have no other parts, and hold different names."""
    numbered = [entry for entry in entries if fold_in(entry.place.round or "") is not None]
    places = {entry.place for entry in numbered}
    alike = len(places) > 1 and len({place[:2] for place in places}) == 1
    if not alike or 2 * len({entry.name.spellings for entry in numbered}) <= len(numbered):
        return entries
    folds = {place: Place("train", fold_in(place.round or "")) for place in places}
    return [entry._replace(place=folds.get(entry.place, entry.place)) for entry in entries]


def _levels(path: Path) -> tuple[str, ...]:
    """Its own name, and its folder's if that is a fold or tells two held-out parts apart."""
    folder, name = path.parent.name, stem(path.name)
    telling = fold_called(folder) is not None or (folder.lower() in ("internal", "external") and part_in(name))
    return (folder, name) if telling else (name,)
