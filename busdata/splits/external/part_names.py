"""The words by which people call parts and folds."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, takewhile

from busdata.names import MEDIUM_WORDS, PART_OF_WORD, VAGUE_PARTS, words
from busdata.sources.labels import LABEL_WORDS
from busdata.sources.mask_names import MASK_WORDS
from busdata.splits.external.entries import Place

_QUALIFIERS = {*VAGUE_PARTS, "internal"}
_FILLERS = MEDIUM_WORDS | {"set", "part", "split", "dataset", "cohort", "is", "in", "internal", "list", "files", "ids"}
_NEUTRAL = {*PART_OF_WORD, *VAGUE_PARTS, *_FILLERS, *MASK_WORDS, *LABEL_WORDS}
_NEUTRAL |= {"cls", "class", "classes", "names", "sheet"}
_JOINED = re.compile(r"\b(hold|held) (out)\b|\b(train)(?:ing)? (val)(?:id|idation)?\b")
_FOLD = re.compile(r"\b(?:k?fold|split|cv) (\d+)\b")
_ORDINAL = re.compile(r"\d\d?|(?:19|20)\d\d")  # of a part, as in test2 or test_2021; test_007 is a case
_FOLD_CELL = re.compile(r"(?:(?:k?fold|split|cv|f|k)[ _-]*)?(\d{1,6})(?:[.,]0+)?", re.IGNORECASE)


@lru_cache(maxsize=4096)
def part_in(text: str) -> str | None:
    """The one part that a name such as BUSI_train or imagesTs mentions."""
    named = _words(text)
    parts = {PART_OF_WORD[word] for word in named if word in PART_OF_WORD} or {
        VAGUE_PARTS[word] for word in named if word in VAGUE_PARTS
    }
    return parts.pop() if len(parts) == 1 else None


@lru_cache(maxsize=4096)
def part_called(text: str) -> str | None:
    """The part, if the text says nothing else: `Training set` does, and `train_001` does not."""
    return (
        part_in(text)
        if all(word in PART_OF_WORD or word in VAGUE_PARTS or word in _FILLERS for word in _words(text))
        else None
    )


def is_trainval(text: str) -> bool:
    return "trainval" in _words(text)


def fold_in(text: str) -> int | None:
    """The 2 of fold2, train_fold_2 or split-2."""
    found = _FOLD.search(" ".join(words(text)))
    return int(found[1]) if found else None


def fold_called(cell: str) -> int | None:
    found = _FOLD_CELL.fullmatch(cell)
    return int(found[1]) if found else None


def place_of(levels: Sequence[str]) -> Place | None:
    """By the names along a path, the outermost first; None if they disagree. A fold with parts inside is a round."""
    naming = [level for level in levels if PART_OF_WORD.keys() & _words(level) and part_in(level)] or levels
    deciding = next(chain(filter(part_called, reversed(naming)), filter(part_in, naming)), "")
    part = part_in(deciding)
    fold = next((fold for fold in map(fold_in, reversed(levels)) if fold is not None), None)
    if part is None:
        return None if fold is None else Place("train", fold)
    if any(_is_other_part(level, part) for level in takewhile(deciding.__ne__, reversed(naming))):
        return None
    telling = (word for word in _words(" ".join(levels)) if PART_OF_WORD.get(word) == part or word in _QUALIFIERS)
    spelling = _spelling(part, [*telling, *_distinctions(levels, part)])
    return Place(part, None, None if fold is None else f"fold {fold}", spelling)


def _is_other_part(level: str, part: str) -> bool:
    """BUSI_val is one, even inside a folder called training. The case val_007 is not."""
    return part_in(level) not in (None, part, "excluded") and not any(map(_is_case_number, _words(level)))


def _distinctions(levels: Sequence[str], part: str) -> list[str]:
    """What tells test1 from test2, and BUSI_test from UDIAT_test. All in a folder called just `test` is one part."""
    outer = takewhile(lambda level: part_called(level) != part, levels)
    named = (_FOLD.sub("", " ".join(_words(level))).split() for level in outer if part_in(level) == part)
    return [word for level in named for word in level if word not in _NEUTRAL and not _is_case_number(word)]


def _is_case_number(word: str) -> bool:
    return word.isdigit() and not _ORDINAL.fullmatch(word)


@lru_cache(maxsize=4096)
def place_called(cell: str) -> Place | None:
    """The part in a table's cell, where every word but a filler tells two held-out parts apart."""
    part = part_in(cell)
    telling = (word for word in _words(cell) if word not in _FILLERS or word in _QUALIFIERS)
    return Place(part, spelling=_spelling(part, telling)) if part else None


def may_be_test(spelling: str) -> bool:
    return not VAGUE_PARTS.keys().isdisjoint(spelling.split())


def round_of(place: Place | None) -> str | None:
    """The round of a file that is named like `place`, and that gives the parts itself."""
    return place and (place.round if place.fold is None else f"fold {place.fold}")


def _spelling(part: str, telling: Iterable[str]) -> str:
    return " ".join(dict.fromkeys(telling)) if part in ("val", "test") else ""


def _words(text: str) -> list[str]:
    return _JOINED.sub(lambda found: "".join(filter(None, found.groups())), " ".join(words(text))).split()
