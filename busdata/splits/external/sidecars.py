"""Tables and lists beside a split's folders. They must tell the same split, and the ids that they give bind it."""

from collections.abc import Iterable, Sequence

from busdata.errors import BusdataError
from busdata.name_index import NameIndex
from busdata.names import as_path
from busdata.splits.external.entries import Entry, Place


def with_listed(files: Sequence[Entry], listed: Iterable[Entry]) -> list[Entry]:
    """`files` lie in the folders, and `listed` are the rows and lines beside them."""
    images = [file for file in files if file.seems == "image"]
    places, tied = {_where(file.place) for file in images}, []
    by_name = NameIndex((name, file) for file in images for name in _path_and_folders(file))
    for entry in listed:
        _, found = by_name.nearest(as_path(entry.name.spellings[-1]))
        there = {_where(file.place) for file in found} or places
        if entry.place.part != "excluded" and _where(entry.place) not in there:
            raise BusdataError(
                f"{entry.where} puts {entry.name.spellings[-1]} in another part or fold than the folders do, so these "
                "are two splits. Give that file's path to check it, or move it away to check the folders."
            )
        own = [file for file in found if entry.place.part == "excluded" or _where(file.place) == _where(entry.place)]
        if len(set(own)) == 1 and (entry.patient or entry.series):
            tied.append(own[0]._replace(patient=entry.patient, series=entry.series))
    return [*files, *tied]


def _path_and_folders(file: Entry) -> set[str]:
    path = file.name.spellings[0]
    return {path, *path.split("/")[:-1]}


def _where(place: Place) -> tuple[str, int | None, str | None]:
    return place.part, place.fold, place.round
