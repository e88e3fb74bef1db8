"""Tell which kind of split the user's paths hold, read it, and leave nothing beside it unread."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from busdata.errors import BusdataError
from busdata.name_index import NameIndex
from busdata.names import (
    PATIENT_WORDS,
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
from busdata.sources import columns
from busdata.sources.columns import table_files
from busdata.sources.contents import SHEET, exported_files
from busdata.sources.labels import LABEL_WORDS
from busdata.sources.table import Table
from busdata.sources.tree import Tree
from busdata.splits.doubts import Command
from busdata.splits.external.entries import (
    Columns,
    Entry,
    Place,
    Sheet,
    fold_in,
    is_trainval,
    may_be_test,
    part_called,
    part_in,
    place_of,
    read_text,
    separate_held_out,
)
from busdata.splits.external.folders import images_in, read_folder, require_nothing_packed, require_parts
from busdata.splits.external.json import NNUNET, read_datalist
from busdata.splits.external.lists import TABLES, has_header, levels_of, read_file, read_files, short_name
from busdata.splits.external.tables import (
    PARQUET,
    placing_columns,
    read_tables,
)

_TEXTS = {"txt", "lst", "list"}
_LISTS = TABLES | _TEXTS | {"csv", "tsv"}

_GIVE_PATHS = "give the lists and folders that are meant as paths of their own."

_REPORTS = {"readme", "license", "licence", "copying", "citation", "changelog", "requirements", "config", "log"}
_REPORTS |= {"history", "metrics", "results", "stats", "statistics", "summary"}
_NOTES = _REPORTS | {"notes", "info", "description", "classes", "categories", "labelmap", "checksums"}

_TOP = 2048  # bytes of a table in which its header would be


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
    """One folder holds a whole split, and one of several paths is a part of it."""
    command = command or Command()
    paths = [path.expanduser().absolute() for path in paths]
    folders = [path for path in paths if path.is_dir() or extension(path.name) == "zip"]
    if len(paths) == 1 and folders:
        tree = Tree.scan(paths[0])
        listing = _whole_folder(tree, command.columns)
        beside = _tables_inside([tree], listing, command.columns)
    else:
        listing = _parts(paths, folders, command.columns)
        beside = _tables_inside(listing.folders, listing, command.columns)
        beside += _tables_next_to(paths, listing, command.columns)
    entries = _as_folds(separate_held_out(listing.entries))
    _require_stated_columns([*_sheets(entries), *beside], command.columns)
    return replace(listing, entries=entries, beside=tuple(beside), command=command)


def _sheets(entries: Sequence[Entry]) -> list[Sheet]:
    return list(dict.fromkeys(entry.sheet for entry in entries if entry.sheet))


def _read_whole(listing: Listing) -> set[Path]:
    """The files that gave the split. Of trainval.csv, the rows that train.csv and val.csv repeat were dropped."""
    paths = map(Path, listing.read)
    return {spelling for path in paths if not is_trainval(path.stem) for spelling in (path, path.resolve())}


def _tables_inside(trees: Sequence[Tree], listing: Listing, stated: Columns) -> list[Sheet]:
    sheets: list[Sheet] = []
    for tree in trees:
        sheets += tables_in(tree, _read_whole(listing), stated)
        sheets += datalists_in(tree, _read_whole(listing), stated)
    return sheets


def _tables_next_to(paths: Sequence[Path], listing: Listing, stated: Columns) -> list[Sheet]:
    """Those in the folders that hold the paths, or their part or fold. Beside a split's table, not other splits."""
    folders = set()
    for path in paths:
        for folder in path.parents:
            folders.add(folder)
            if not (part_called(folder.name) or fold_in(folder.name) is not None):
                break
    sheets: list[Sheet] = []
    for folder in sorted(folders):
        with suppress(OSError):
            names = sorted(path.name for path in folder.glob("[!.~]*") if extension(path.name) in _LISTS)
            files = tuple(name for name in names if (folder / name).is_file())
            found = tables_in(Tree(folder, files), _read_whole(listing), stated)
            sheets += [replace(sheet, is_neighbour=True) for sheet in found]
    if len(paths) == 1 and extension(paths[0].name) != "json":
        return [sheet for sheet in sheets if not placing_columns(sheet.table)]
    return sheets


def _require_stated_columns(sheets: Sequence[Sheet], stated: Columns) -> None:
    for name, header in stated.items():
        if header and all(sheet.table.find(header) is None for sheet in sheets):
            found = (f"{basename(sheet.table.name)} has {', '.join(sheet.table.columns)}" for sheet in sheets)
            raise BusdataError(
                f"No table has the column '{header}' that --column {name} names: "
                f"{'; '.join(dict.fromkeys(found)) or 'there is no table'}. Correct it, or omit it."
            )


def _parts(paths: list[Path], folders: list[Path], stated: Columns) -> Listing:
    trees = tuple(map(Tree.scan, folders))
    entries = read_files([path for path in paths if path not in folders], stated)
    for path, tree in zip(folders, trees, strict=True):
        if not (found := read_folder(tree, levels_of(path))):
            raise BusdataError(f"{path} is no part with images. Give folders named like train, val, test or fold0.")
        require_parts(tree, found)
        entries += found
    return Listing(entries, tuple(map(str, paths)), trees)


def _whole_folder(tree: Tree, stated: Columns) -> Listing:
    if folds := _nnunet_folds(tree):
        return _listed_in(tree, folds, stated)
    entries = read_folder(tree)
    pictured = {entry.name.path: entry.place for entry in entries if entry.seems == "image"}
    if len(set(pictured.values())) > 1:
        require_parts(tree, entries)
        require_every_part(entries, _placed_documents(tree))
        require_nothing_packed(tree)
        require_same_split(entries, _told_beside(tree, stated))
        return Listing(entries, (f"the folders in {tree.root}",), (tree,))
    if SHEET in exported_files(tree):
        return _exported(tree, stated)
    named = (name for name in tree.files if extension(name) in _LISTS and place_of([stem(name)]))
    lists = [name for name in named if not is_report(tree.path(name))]
    if not lists:
        raise BusdataError(
            f"{tree.root} holds no split. It needs two folders of images such as train and test, or lists such as "
            "train.txt and test.txt. For a table or a JSON file, give the file itself."
        )
    listing = _listed_in(tree, lists, stated)
    require_every_part(listing.entries, pictured | _placed_documents(tree, lists))
    require_no_other_list(listing.entries, _beside(tree, lists, stated))
    return listing


def _nnunet_folds(tree: Tree) -> list[str]:
    """Those of the folder itself, or of the only dataset in nnUNet_raw."""
    if NNUNET in tree.files:
        return [NNUNET]
    nested = [name for name in tree.files if basename(name) == NNUNET]
    alone = len(nested) == 1 and all(image.startswith(parent(nested[0]) + "/") for image in images_in(tree))
    return nested * (alone and any(name.startswith(f"{parent(nested[0])}/imagesTr/") for name in tree.files))


def _exported(tree: Tree, stated: Columns) -> Listing:
    """By the files that its consumer reads, which somebody may have edited. The sheet names the samples themselves."""
    jsons = (name for name in tree.files if extension(name) == "json")
    if own := [name for name in jsons if name == "datalist.json" or parent(name) == "annotations"]:
        return _listed_in(tree, own, stated)
    return _parts([tree.path(SHEET)], [], stated)


def _told_beside(tree: Tree, stated: Columns) -> Iterator[Entry]:
    """What the tables and lists among part folders say. The rows of one that gives no parts count as excluded."""
    for name in (name for name in tree.files if not is_report(tree.path(name))):
        of_split, kind = not {"split", "splits"}.isdisjoint(words(stem(name))), extension(name)
        if kind in _LISTS - _TEXTS or (kind in (*_TEXTS, "json") and (of_split or _is_list(name))):
            place = place_of(bare(name).split("/"))
            for given in [place] if place or of_split else [None, Place("excluded")]:
                with nullcontext() if of_split and not is_note(name) else suppress(BusdataError):
                    yield from read_file(tree.path(name), given, stated)
                    break


def _is_list(name: str) -> bool:
    """Within a part, a text or JSON file is one image's annotation; and trainval.txt names two parts."""
    if place_of(parent(name).split("/")) or is_trainval(stem(name)):
        return False
    return extension(name) == "json" or place_of([stem(name)]) is not None


def _placed_documents(tree: Tree, read: Collection[str] = ()) -> dict[Path, Place]:
    names = (name for name in tree.files if extension(name) in (*_LISTS, "json") and name not in read)
    return {
        tree.path(name): place for name in names if (place := _place_named(name)) and not is_report(tree.path(name))
    }


def _place_named(name: str) -> Place | None:
    """A file of all the folds stands for the first."""
    of_folds = basename(name) == NNUNET or not {"fold", "folds", "kfold"}.isdisjoint(words(stem(name)))
    return place_of(bare(name).split("/")) or (Place("train", 0) if of_folds else None)


def _beside(tree: Tree, lists: list[str], stated: Columns) -> dict[Path, list[Entry] | None]:
    """What the other lists and tables in their folders would name. A table that gives no names is left out."""
    folders, others = set(map(parent, lists)), dict[Path, list[Entry] | None]()
    for name in tree.files:
        if extension(name) in _LISTS and parent(name) in folders and name not in lists:
            try:
                others[tree.path(name)] = read_file(tree.path(name), Place("excluded"), stated)
            except BusdataError:
                if extension(name) in _TEXTS and tree.size(name):
                    others[tree.path(name)] = None
    return others


def _listed_in(tree: Tree, lists: list[str], stated: Columns) -> Listing:
    """The folder's images are the split's own if there are enough of them; a plot beside the lists is not."""
    paths = list(map(tree.path, lists))
    entries = read_files(paths, stated)
    own = 2 * len(images_in(tree)) >= len({entry.name for entry in entries})
    return Listing(entries, tuple(map(str, paths)), (tree,) * own)


def _as_folds(entries: list[Entry]) -> list[Entry]:
    """train/fold0 and train/fold1 are folds, not rounds: they have no other parts, and hold different names."""
    numbered = [entry for entry in entries if fold_in(entry.place.round or "") is not None]
    places = {entry.place for entry in numbered}
    alike = len(places) > 1 and len({place[:2] for place in places}) == 1
    if not alike or 2 * len({entry.name.spellings for entry in numbered}) <= len(numbered):
        return entries
    folds = {place: Place("train", fold_in(place.round or "")) for place in places}
    return [entry._replace(place=folds.get(entry.place, entry.place)) for entry in entries]


def require_every_part(entries: Sequence[Entry], others: Mapping[Path, Place]) -> None:
    """`others` are the files that were not read, with the places that their paths name."""
    listed, places = set(map(short_name, entries)), {entry.place for entry in entries}
    parts, folded = set(map(_role, places)), any(map(_in_fold, places))
    for path, place in others.items():
        known = _role(place) in parts and (folded or not _in_fold(place))
        if not known and place.part != "excluded" and fold(stem(path.name)) not in listed:
            raise BusdataError(
                f"{path} belongs to a part or fold that the rest of the split lacks. Move it away, or {_GIVE_PATHS}"
            )


def require_no_other_list(entries: Sequence[Entry], others: Mapping[Path, Sequence[Entry] | None]) -> None:
    """`others` lie beside the lists and are named like no part. Each has its entries, or None if it is unreadable."""
    parts = defaultdict(set)
    for entry in entries:
        parts[entry.place].add(short_name(entry))
    kinds = {entry.name.kind for entry in entries}
    for path, found in others.items():
        names = set(map(short_name, found or ()))
        harmless = (
            is_note(path.name)
            or (names and names <= {*LABEL_WORDS, "background"})  # a list of the classes
            or any(fold(path.stem) in part for part in parts.values())  # one image's annotation
            or sum(2 * len(part & names) > len(part) for part in parts.values()) > 1  # a list of the whole dataset
            or (found is not None and {entry.name.kind for entry in found} <= {"patient"} - kinds)
        )
        if not harmless:
            raise BusdataError(
                f"{path} may list images, but its name is no part. Rename it like test.txt, or {_GIVE_PATHS}"
            )


def _role(place: Place) -> tuple[str, bool]:
    return place.part, may_be_test(place.spelling)


def _in_fold(place: Place) -> bool:
    return place.fold is not None or place.round is not None


def is_note(name: str) -> bool:
    return not _NOTES.isdisjoint(words(stem(name)))


def is_report(path: Path) -> bool:
    """`train_log.txt` is named like a part but is none. `test_results.csv` is one if it names images."""
    if extension(path.name) in ("txt", "csv", "tsv", "json") and not _REPORTS.isdisjoint(words(path.stem)):
        with suppress(BusdataError):
            return not has_header(path, {}) and not any(map(is_media, re.findall(r"\w\.\w+", read_text(path))))
    return False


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
