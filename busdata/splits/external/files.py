"""Splits that are told in files: tables, lists and JSON, one or several."""

import re
from collections import defaultdict
from pathlib import Path

from busdata.errors import BusdataError
from busdata.names import extension, stem
from busdata.sources.table import UNREAD_WORKBOOKS, WORKBOOKS
from busdata.sources.tree import Tree
from busdata.splits.external.datalists import NNUNET, read_datalist
from busdata.splits.external.entries import Columns, Entry, Place
from busdata.splits.external.folders import read_folder
from busdata.splits.external.lists import has_header, read_list
from busdata.splits.external.part_names import fold_called, is_trainval, part_in, place_of
from busdata.splits.external.tables import PARQUET, read_table_file
from busdata.splits.external.unread import short_name

TABLES = {*WORKBOOKS, *UNREAD_WORKBOOKS, *PARQUET}


def read_files(paths: list[Path], stated: Columns) -> list[Entry]:
    places = {path: place_of(levels_of(path)) for path in paths}
    read = _without_repeats({path: read_file(path, place, stated) for path, place in places.items()})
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


def read_file(path: Path, place: Place | None, stated: Columns) -> list[Entry]:
    if extension(path.name) == "json":
        return _with_nnunet_images(path, read_datalist(path, place, stated))
    if place and extension(path.name) not in TABLES and not has_header(path, stated):
        return read_list(path, place, stated)
    return read_table_file(path, place, stated)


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


def levels_of(path: Path) -> tuple[str, ...]:
    """Its own name, and its folder's if that is a fold or tells two held-out parts apart."""
    folder, name = path.parent.name, stem(path.name)
    telling = fold_called(folder) is not None or (folder.lower() in ("internal", "external") and part_in(name))
    return (folder, name) if telling else (name,)
