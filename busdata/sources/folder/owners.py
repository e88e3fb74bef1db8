"""Whose a volume, video or sweep may be, going by its path alone. Where a path leaves doubt, it binds more."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from busdata.names import MEDIUM_WORDS, PART_WORDS, common_folder, words
from busdata.sources.folder.paths import FRAME_WORDS, PATIENT_WORDS, is_case, side_and_view, without_view
from busdata.sources.labels import label_of

MOST_VISITS = 8  # a folder with more takes of one view is a batch; binding a smaller batch costs a split little
OCCASIONS = MEDIUM_WORDS | PART_WORDS | FRAME_WORDS | {"abus", "breast", "series", "visit", "exam", "study", "session"}
OCCASIONS |= {"ses", "baseline", "followup", "pre", "post", "day", "run", "batch", "site", "center", "centre", "fold"}
_START, _END, _GAP = r"(?<![^\W_])", r"(?![^\W_])", r"[-_. ]?"
_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:[0-2]\d|3[01])"
_TIME = r"(?:[01]\d|2[0-3])[0-5]\d[0-5]\d"
DATE = rf"{_YEAR}{_GAP}{_MONTH}{_GAP}{_DAY}(?:[-_ T]?{_TIME})?|{_DAY}[-_.]{_DAY}[-_.]{_YEAR}|^{_YEAR}(?:-{_MONTH})?$"
OCCASION = re.compile(rf"(?i){_START}(?:{DATE}|(?:{'|'.join(sorted(OCCASIONS))})(?:{_GAP}\d{{1,4}})?){_END}")
PATIENT = re.compile(rf"(?i){_START}(?:{'|'.join(sorted(PATIENT_WORDS))}){_GAP}\d[^\W_]*(?:-\d{{1,4}}{_END})*")
COUNTER = re.compile(r"\d\d?|[^\W\d_]\d?")
HOSPITAL_NUMBER = re.compile(r"[^\W\d_]{0,3}\d{5,}")
_EDGES = "_- ."

Level = tuple[str, str]  # a file or folder, and whom its name may mean


def owners_in_paths(views: Collection[str]) -> dict[str, tuple[str, ...]]:
    """The ids that may mean each view's patient, likeliest first. A path that names no view must share its id."""
    shared, batches = common_folder(views), _batches(views)
    named = {view for view in views if any(side_and_view(view))}
    owners = {
        view: _of_view(view, shared, batches) if view in named else _of_case(view, shared, batches) for view in views
    }
    counts = Counter(owner for found in owners.values() for owner in found)
    by_case = len(counts) > 1 and max(counts.values()) > 1
    return {view: found for view, found in owners.items() if found and (by_case or view in named)}


def _of_view(view: str, shared: str, batches: Collection[str]) -> tuple[str, ...]:
    """Dates, visits and the like stand for the patient only where nothing else does."""
    levels = list(_levels(view))
    own = [level for level in levels if len(level[0]) > len(shared)]
    above = [level for level in levels if level not in own and level[0] not in batches]
    if _patients(own):
        return _stated(own, batches)
    choices = (_people(own), _patients(above), _people(above)[-1:], own, above[-1:])
    found = next(filter(None, choices), [])
    return _likeliest_first([name for path, name in found if path not in batches or path == found[-1][0]])


def _of_case(view: str, shared: str, batches: Collection[str]) -> tuple[str, ...]:
    own = [level for level in _levels(view) if len(level[0]) > len(shared)]
    if _patients(own):
        return _stated(own, batches)
    folders = [(path, name) for path, name in own if path != view and is_case(name)]
    return _likeliest_first([name for _, name in _people(folders) or folders])


def _stated(levels: list[Level], batches: Collection[str]) -> tuple[str, ...]:
    """P03 outranks the folders around it. But case2 may count one patient's cases, and 0044719 may be her number."""
    patients = _patients(levels)
    (inner, name), outer = patients[-1], _people([level for level in levels if level[0] not in batches])
    counts = sum(map(str.isdigit, name)) == 1
    around = [one for path, one in outer if len(path) < len(inner) and not COUNTER.fullmatch(one)]
    others = [one for one in around if counts or HOSPITAL_NUMBER.fullmatch(one)]
    return tuple(dict.fromkeys([*(one for _, one in reversed(patients)), *others]))


def _likeliest_first(names: list[str]) -> tuple[str, ...]:
    """The innermost. A mere count within a folder, as in Doe/1 and Roe/1, is nobody's id."""
    ids = names[:1] + [name for name in names[1:] if not COUNTER.fullmatch(name)]
    return tuple(dict.fromkeys(reversed(ids)))


def _levels(view: str) -> Iterator[Level]:
    names = view.split("/")
    for depth, name in enumerate(names, 1):
        owner = without_view(name)
        if (stated := PATIENT.search(name)) and not PATIENT.search(owner):
            owner = stated[0]
        if owner and (is_case(owner) or not label_of(owner)):
            yield "/".join(names[:depth]), owner


def _patients(levels: list[Level]) -> list[Level]:
    """Those that say they are one, such as P03 and case_7."""
    return [(path, found[0]) for path, name in levels if (found := PATIENT.search(_without_occasion(name) or name))]


def _people(levels: list[Level]) -> list[Level]:
    return [(path, rest) for path, name in levels if words(rest := _without_occasion(name))]


def _without_occasion(name: str) -> str:
    """Six digits are a time only after another id: alone, they may as well be a hospital's number."""
    rest = OCCASION.sub("", name).strip(_EDGES)
    if (number := re.match(HOSPITAL_NUMBER.pattern + _END, rest)) and not re.fullmatch(_TIME, number[0]):
        return number[0]  # what follows it tells her exams apart
    return re.sub(rf"(?<=\d{{3}})[-_ ]+{_TIME}$", "", rest)


def _batches(views: Collection[str]) -> set[str]:
    """The folders that hold one view too often for one patient."""
    takes = defaultdict(set)
    for view in views:
        levels = list(_levels(view))
        for depth, (folder, _) in enumerate(levels[:-1], 1):
            takes[folder, side_and_view(view)].add(levels[depth][1])
    return {folder for (folder, _), found in takes.items() if len(found) > MOST_VISITS}
