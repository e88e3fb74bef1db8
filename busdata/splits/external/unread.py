"""Refuse a split's folder that holds a part beside those that were read, since its leaks would go unseen."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from busdata.errors import BusdataError
from busdata.names import as_path, fold, stem
from busdata.sources.labels import LABEL_WORDS
from busdata.splits.external.entries import Entry, Place
from busdata.splits.external.notes import is_note
from busdata.splits.external.part_names import may_be_test

_FIX = "give the lists and folders that are meant as paths of their own."


def short_name(entry: Entry) -> str:
    """The same however a list spells the path."""
    return fold(stem(as_path(entry.name.spellings[-1])))


def require_every_part(entries: Sequence[Entry], others: Mapping[Path, Place]) -> None:
    """`others` are the files that were not read, with the places that their paths name."""
    listed, places = set(map(short_name, entries)), {entry.place for entry in entries}
    parts, folded = set(map(_role, places)), any(map(_in_fold, places))
    for path, place in others.items():
        known = _role(place) in parts and (folded or not _in_fold(place))
        if not known and place.part != "excluded" and fold(stem(path.name)) not in listed:
            raise BusdataError(
                f"{path} belongs to a part or fold that the rest of the split lacks. Move it away, or {_FIX}"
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
            raise BusdataError(f"{path} may list images, but its name is no part. Rename it like test.txt, or {_FIX}")


def _role(place: Place) -> tuple[str, bool]:
    return place.part, may_be_test(place.spelling)


def _in_fold(place: Place) -> bool:
    return place.fold is not None or place.round is not None
