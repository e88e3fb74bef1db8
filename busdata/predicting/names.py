"""Names for the masks that every file system allows, and none takes for the same."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from busdata.names import ancestors, fold
from busdata.scoring.predictions import SHEET
from busdata.store.windows import DEVICE, DROPPED, FORBIDDEN

LAST = re.compile(rf"{DROPPED}|^$")
RESERVED = re.compile(rf"{DEVICE}|{re.escape(SHEET)}$")
LONGEST = 230  # bytes; leaves room for a number and an ending within the 255 that a name may have


class Wish(NamedTuple):
    """Two POSIX paths for one file or folder, without their `ending`."""

    usual: str
    fuller: str  # for when the usual one is in dispute
    ending: str = ""  # none for a folder


def grant(wishes: Sequence[Wish]) -> list[str]:
    """Nobody gets a name that two wish for, so that no reader takes one's mask for the other's."""
    usual = [portable(wish.usual, wish.ending) for wish in wishes]
    claims = Counter(map(fold, usual))
    claims.update({fold(folder) for name in usual for folder in ancestors(name)})
    granted = []
    for wish, name in zip(wishes, usual, strict=True):
        if claims[fold(name)] > 1:
            name = next(other for other in _others(wish) if fold(other) not in claims)
            claims[fold(name)] = 1
        granted.append(name)
    return granted


def portable(path: str, ending: str = "") -> str:
    parts = [re.sub(FORBIDDEN, "_", part).encode()[:LONGEST].decode(errors="ignore") for part in path.split("/")]
    parts[-1] += ending
    return "/".join("_" * bool(RESERVED.match(fold(part))) + LAST.sub("_", part) for part in parts)


def _others(wish: Wish) -> Iterator[str]:
    yield portable(wish.fuller, wish.ending)
    yield from (portable(wish.fuller, f"~{number}{wish.ending}") for number in count(1))
