"""Read what a path or a cell says about the breast, the view, the date and the case."""

import re
from contextlib import suppress
from functools import lru_cache

from pandas import Timestamp

from busdata.media.dicom_header import SIDES, VIEW, VIEW_WORDS
from busdata.names import MEDIUM_WORDS, PART_WORDS, PATIENT_WORDS, ancestors, basename, fold, words
from busdata.sources.labels import LABEL_WORDS, label_of

FRAME_WORDS = frozenset({"frame", "slice", "slices", "video", "videos", "clip", "clips", "cine", "sweep", "sweeps"})
_CASE_WORDS = PATIENT_WORDS | FRAME_WORDS | LABEL_WORDS.keys() | {"volume", "series", "scan", "exam", "study", "abus"}
_NOT_CASES = PART_WORDS | {"set", "cv", "v", "day", "run", "rep"}
_NOBODY = MEDIUM_WORDS | PART_WORDS | {"breast", "abus"}
_YEAR = re.compile(r"(19|20)\d\d")
_HASH = re.compile(r"x?[0-9a-f]{8,}")
_YEAR_FIRST = re.compile(r"(?<!\d)((?:19|20)\d\d)(?:(\d\d)(\d\d)|[-_./](\d\d?)[-_./](\d\d?)(?!\d))")
_MONTH_NAMED = re.compile(r"\d\d?[-. ]*[A-Za-z]{3,9}[-., ]*\d{2,4}|[A-Za-z]{3,9}[. ]+\d\d?[, ]+\d{4}")
_YEAR_LAST = re.compile(r"(?<!\d)(\d\d?)[-_./](\d\d?)[-_./]((?:19|20)?\d\d)(?!\d)")
_TOKEN = re.compile(r"[^\W\d_]+\d*|\d+")  # R001 is an id, whereas 001R and 001_R are a right breast

_SIDES = {fold(word): side for word, side in SIDES.items()}
_SIDES |= dict.fromkeys(("links", "izquierda", "gauche", "esquerda", "sinistra", "左"), "left")
_SIDES |= dict.fromkeys(("rechts", "derecha", "droite", "droit", "direita", "destra", "右"), "right")


def side_in_table(text: str) -> str | None:
    """The side that a cell names: `left`, `right` or `both`."""
    named = [word for word in words(text) if word not in ("breast", "side")]
    sides = set(map(_SIDES.get, named))
    if sides >= {"left", "right"} or named in (["both"], ["bilateral"], ["b"]):
        return "both"
    return sides.pop() if len(sides) == 1 else None


def view_in_table(text: str) -> tuple[str | None, str]:
    """The side and the view that a cell names: `LAP` gives (left, AP), and `Medial` gives (None, MED)."""
    side, view = side_and_view(text)
    return side, view or fold(text)


def dates_in(text: str) -> set[tuple[int, ...]]:
    """Each year, month and day that the text may mean. `01/02/2024` is two dates, as people write it either way."""
    dates = set()
    for groups in _YEAR_FIRST.findall(text):
        dates.add(tuple(map(int, filter(None, groups))))
    if dates:
        return dates
    for first, second, year in _YEAR_LAST.findall(text):
        full_year = int(year) if len(year) == len("2024") else 2000 + int(year)
        dates |= {(full_year, int(first), int(second)), (full_year, int(second), int(first))}
    for written in _MONTH_NAMED.findall(text):
        with suppress(ValueError):
            date = Timestamp(written)
            dates.add((date.year, date.month, date.day))
    return dates


def side_and_view(path: str) -> tuple[str | None, str | None]:
    """The side and the view in a path without its extension. One that names two sides or views names none."""
    sides, views = set(), set()
    for level in path.split("/"):
        for side, view in _marks(level).values():
            if side is not None:
                sides.add(side)
            if view is not None:
                views.add(view)
    side = sides.pop() if len(sides) == 1 else None
    view = views.pop() if len(views) == 1 else None
    return side, view


@lru_cache(maxsize=1024)
def _marks(name: str) -> dict[str, tuple[str | None, str | None]]:
    """The side and the view that each word of a name gives. The R of Smith_R is an initial."""
    tokens = _TOKEN.findall(name)
    marks: dict[str, tuple[str | None, str | None]] = {}
    for token in tokens:
        code = VIEW.fullmatch(VIEW_WORDS.get(token.upper(), token.upper()))
        if code:
            marks[token] = SIDES.get(code[1]), code[2]
        elif fold(token) in _SIDES:
            marks[token] = _SIDES[fold(token)], None
    if any(map(str.isdigit, name)) or all(token in marks or fold(token) in MEDIUM_WORDS for token in tokens):
        return marks
    return {token: mark for token, mark in marks.items() if len(token) > 1}


def without_view(name: str) -> str:
    """The words before the first side or view, or else those after it; empty if they tell nobody apart."""
    marks = _marks(name)

    def cut_at_mark(token: re.Match[str]) -> str:
        return "/" if token[0] in marks or fold(token[0]) in _SIDES else token[0]

    for piece in _TOKEN.sub(cut_at_mark, name).split("/"):
        if not _NOBODY.issuperset(words(piece)):
            return piece.strip("_- .")
    return ""


def is_case(name: str) -> bool:
    """Whether a folder is named for one case: P001, case_7 and clipA are; 0, 1_benign, fold1, 2023 and cyst are not."""
    named = words(name)
    if len(name) < 2 or _YEAR.fullmatch(name) or not _NOT_CASES.isdisjoint(named):
        return False
    if _HASH.fullmatch(name):
        return True
    numbered = any(map(str.isdigit, named))
    if label_of(name) and not (named[-1].isdigit() and len(named[-1]) > 1):
        return False
    if not numbered:
        return len(named) > 1 and named[0] in _CASE_WORDS
    return all(word.isdigit() or len(word) <= 3 or word in _CASE_WORDS for word in named)


def case_folder(folder: str) -> str | None:
    """The folder of one case that `folder` is, or in which it is just `images` or a view."""
    for level in ancestors(folder + "/"):
        name = without_view(basename(level))
        if name:
            return level if is_case(name) else None
    return None
