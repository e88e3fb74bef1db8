"""Tables and lists beside a split's folders. They must tell the same split, and the ids that they give bind it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from busdata.errors import BusdataError
from busdata.names import bare, fold, is_media
from busdata.sources.table import as_path
from busdata.splits.external.entries import Entry, Place


def with_listed(files: Sequence[Entry], listed: Iterable[Entry]) -> list[Entry]:
    """`files` lie in the folders, and `listed` are the rows and lines beside them."""
    images = [file for file in files if file.seems == "image"]
    places, by_name, tied = {_where(file.place) for file in images}, defaultdict(list), []
    for file in images:
        *folders, _ = (path := _key(file.name.spellings[0])).split("/")
        for name in {*_endings(path), *folders}:
            by_name[name].append(file)
    for entry in listed:
        found = next(filter(None, map(by_name.get, _endings(_key(entry.name.spellings[-1])))), [])
        there = {_where(file.place) for file in found} or places
        if entry.place.part != "excluded" and _where(entry.place) not in there:
            raise BusdataError(
                f"{entry.where} puts {entry.name.spellings[-1]} in another part or fold than the folders do, so these "
                "are two splits. Give that file's path to check it, or move it away to check the folders."
            )
        own = [file for file in found if entry.place.part == "excluded" or _where(file.place) == _where(entry.place)]
        if len(own) == 1 and (entry.patient or entry.series):
            tied.append(own[0]._replace(patient=entry.patient, series=entry.series))
    return [*files, *tied]


def _where(place: Place) -> tuple[str, int | None, str | None]:
    return place.part, place.fold, place.round


def _key(name: str) -> str:
    path = fold(as_path(name))
    return bare(path) if is_media(path) else path


def _endings(path: str) -> Iterator[str]:
    """The longest first."""
    levels = path.split("/")
    return ("/".join(levels[at:]) for at in range(len(levels)))
