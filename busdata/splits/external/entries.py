"""What every reader of a split yields: names in their places, and the words by which people call those."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from busdata.errors import BusdataError
from busdata.names import MEDIUM_WORDS, PART_OF_WORD, VAGUE_PARTS, words
from busdata.sources.labels import LABEL_WORDS
from busdata.sources.mask_names import MASK_WORDS
from busdata.sources.table import Table
from busdata.sources.tree import Tree

NameKind = Literal["file", "series", "patient"]
Seems = Literal["image", "mask", "unknown"]
StatedColumns = Mapping[str, str]  # a header by its field, as --column gives them

_QUALIFIERS = {*VAGUE_PARTS, "internal"}
_FILLERS = MEDIUM_WORDS | {"set", "part", "split", "dataset", "cohort", "is", "in", "internal", "list", "files", "ids"}
_NEUTRAL = {*PART_OF_WORD, *VAGUE_PARTS, *_FILLERS, *MASK_WORDS, *LABEL_WORDS}
_NEUTRAL |= {"cls", "class", "classes", "names", "sheet"}
_JOINED = re.compile(r"\b(hold|held) (out)\b|\b(train)(?:ing)? (val)(?:id|idation)?\b")
_FOLD = re.compile(r"\b(?:k?fold|split|cv) (\d{1,99})\b")
_ORDINAL = re.compile(r"\d\d?|(?:19|20)\d\d")  # of a part, as in test2 or test_2021; test_007 is a case
_FOLD_CELL = re.compile(r"(?:(?:k?fold|split|cv|f|k)[ _-]*)?(\d{1,6})(?:[.,]0+)?", re.IGNORECASE)


class Place(NamedTuple):
    """Where a split puts a name. A place without a round holds in every round."""

    part: str  # train, val, test or excluded
    fold: int | None = None  # in which a training row validates
    round: str | None = None
    spelling: str = ""  # of a held-out part, since `val` and `eval` in one split are two parts


class Name(NamedTuple):
    """A name as a split writes it, and what else the split says of it."""

    spellings: tuple[str, ...]  # the first that fits any sample counts; messages quote the last
    folder: Path  # from which a relative path starts
    kind: NameKind | None = None  # None where the split does not say what it lists
    hints: tuple[str, ...] = ()  # its dataset or class, which may choose among files of one name

    @property
    def path(self) -> Path:
        """Where the file is, if the name is a path."""
        return Path(os.path.normpath(self.folder / self.spellings[-1].replace("\\", "/")))


@dataclass(frozen=True, eq=False)
class Sheet:
    """What a file says of its names, as a table: be it one, a list with several fields, or objects in JSON."""

    table: Table
    folder: Path
    names: int = 0  # the column that holds them
    is_neighbour: bool = False  # it only lies next to the paths that were given, and may be about other data


class Entry(NamedTuple):
    """A name in its place."""

    name: Name
    place: Place
    where: str  # the file and line, for messages
    sheet: Sheet | None = None
    cells: tuple[str, ...] = ()  # of its row in the sheet
    seems: Seems | None = None  # by its name, for a file that was found in a part's folder
    further: bool = False  # whether it is from a further column of images


@lru_cache(maxsize=4096)
def part_in(text: str) -> str | None:
    """Find the one part that a name such as BUSI_train or imagesTs mentions."""
    named = _words(text)
    parts = {PART_OF_WORD[word] for word in named if word in PART_OF_WORD}
    if not parts:
        parts = {VAGUE_PARTS[word] for word in named if word in VAGUE_PARTS}
    return parts.pop() if len(parts) == 1 else None


@lru_cache(maxsize=4096)
def part_called(text: str) -> str | None:
    """Find the part that a text names, if it says nothing else: `Training set` does, and `train_001` does not."""
    for word in _words(text):
        if word not in PART_OF_WORD and word not in VAGUE_PARTS and word not in _FILLERS:
            return None
    return part_in(text)


def is_trainval(text: str) -> bool:
    return "trainval" in _words(text)


def fold_in(text: str) -> int | None:
    """Find the 2 of fold2, train_fold_2 or split-2."""
    found = _FOLD.search(" ".join(words(text)))
    return int(found[1]) if found else None


def fold_called(cell: str) -> int | None:
    """Read a cell such as 2, 2.0 or fold_2 as a fold's number."""
    found = _FOLD_CELL.fullmatch(cell)
    return int(found[1]) if found else None


def place_of(levels: Sequence[str]) -> Place | None:
    """Find the place that the names along a path give, the outermost first; None if they disagree.

    A fold with parts inside is a round.
    """
    naming = [level for level in levels if PART_OF_WORD.keys() & _words(level) and part_in(level)] or levels
    deciding = _deciding_level(naming)
    part = part_in(deciding)
    fold = _innermost_fold(levels)
    if part is None:
        return None if fold is None else Place("train", fold)
    for level in reversed(naming):
        if level == deciding:
            break
        if _is_other_part(level, part):
            return None
    telling = [word for word in _words(" ".join(levels)) if PART_OF_WORD.get(word) == part or word in _QUALIFIERS]
    spelling = _spelling(part, telling + _distinctions(levels, part))
    return Place(part, None, None if fold is None else f"fold {fold}", spelling)


def _deciding_level(levels: Sequence[str]) -> str:
    """Choose the innermost level that is called just a part, or else the outermost that mentions one."""
    for level in reversed(levels):
        if part_called(level):
            return level
    return next(filter(part_in, levels), "")


def _innermost_fold(levels: Sequence[str]) -> int | None:
    for level in reversed(levels):
        fold = fold_in(level)
        if fold is not None:
            return fold
    return None


def _is_other_part(level: str, part: str) -> bool:
    """Whether a level is another part, as BUSI_val is even inside `training`. The case val_007 is not."""
    return part_in(level) not in (None, part, "excluded") and not any(map(_is_case_number, _words(level)))


def _distinctions(levels: Sequence[str], part: str) -> list[str]:
    """List the words that tell test1 from test2, and BUSI_test from UDIAT_test.

    All in a folder called just `test` is one part.
    """
    distinctions = []
    for level in levels:
        if part_called(level) == part:
            break
        if part_in(level) == part:
            without_folds = _FOLD.sub("", " ".join(_words(level))).split()
            distinctions += [word for word in without_folds if word not in _NEUTRAL and not _is_case_number(word)]
    return distinctions


def _is_case_number(word: str) -> bool:
    return word.isdigit() and not _ORDINAL.fullmatch(word)


@lru_cache(maxsize=4096)
def place_called(cell: str) -> Place | None:
    """Find the place in a table's cell, where every word but a filler tells two held-out parts apart."""
    part = part_in(cell)
    telling = (word for word in _words(cell) if word not in _FILLERS or word in _QUALIFIERS)
    return Place(part, spelling=_spelling(part, telling)) if part else None


def may_be_test(spelling: str) -> bool:
    """Whether a held-out part is called by a word that people use for val and for test."""
    return not VAGUE_PARTS.keys().isdisjoint(spelling.split())


def round_of(place: Place | None) -> str | None:
    """Name the round of a file that is named like `place`, and that gives the parts itself."""
    if place is None:
        return None
    return place.round if place.fold is None else f"fold {place.fold}"


def _spelling(part: str, telling: Iterable[str]) -> str:
    return " ".join(dict.fromkeys(telling)) if part in ("val", "test") else ""


def _words(text: str) -> list[str]:
    """Divide a name into words, of which `hold out` and `train val` are one each."""
    spaced = " ".join(words(text))
    return _JOINED.sub(lambda found: "".join(filter(None, found.groups())), spaced).split()


def separate_held_out(entries: list[Entry]) -> list[Entry]:
    """Keep apart the held-out parts that a split calls by different names.

    Beside another val part, `eval` or `external validation` is the test part. Any other two are refused.
    """
    rounds = _places_by_round({entry.place for entry in entries if entry.seems in (None, "image")})
    meant_as_test: set[Place] = set()
    for places in rounds:
        meant_as_test |= _meant_as_test(places)

    def part_of(place: Place) -> str:
        return "test" if place in meant_as_test else place.part

    for places in rounds:
        for part in ("val", "test"):
            _require_one(part, {place for place in places if part_of(place) == part})
    written = {entry.place for entry in entries}
    plain = {place: Place(part_of(place), place.fold, place.round) for place in written}
    return [entry._replace(place=plain[entry.place]) for entry in entries]


def _places_by_round(places: set[Place]) -> list[set[Place]]:
    rounds = []
    for name in sorted({place.round for place in places}, key=str):
        rounds.append({place for place in places if place.round in (None, name)})
    return rounds


def _meant_as_test(places: set[Place]) -> set[Place]:
    if any(place.part == "test" for place in places):
        return set()
    validating = {place for place in places if place.part == "val"}
    vague = {place for place in validating if may_be_test(place.spelling)}
    return set() if vague == validating else vague


def _require_one(part: str, places: set[Place]) -> None:
    spellings = sorted({f"'{place.spelling}'" for place in places if place.spelling})
    if len(spellings) > 1:
        raise BusdataError(
            f"{' and '.join(spellings)} would be read as one {part} part, which would hide leaks between them. "
            "Give them one name if they are one part; otherwise call one val and one test, or check them in turn."
        )


def read_text(path: Path) -> str:
    try:
        return Tree(path.parent, (path.name,)).read(path.name).decode("utf-8-sig").removesuffix("\x1a")
    except OSError as error:
        raise BusdataError(f"Cannot read {path}: {error.strerror}. Check its path.") from error
    except UnicodeDecodeError:
        raise BusdataError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
