"""Name the masks so that every file system allows the names, and none takes two for the same."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from typing import NamedTuple

from busdata.names import ancestors, fold
from busdata.scoring.predictions import SHEET
from busdata.store.folder import DEVICE, DROPPED, FORBIDDEN

BAD_ENDING = re.compile(rf"{DROPPED}|^$")
RESERVED = re.compile(rf"{DEVICE}|{re.escape(SHEET)}$")
LONGEST = 230  # bytes; leaves room for a number and an ending within the 255 that a name may have


class WantedName(NamedTuple):
    """Two POSIX paths for one file or folder, without their `ending`."""

    usual: str
    fuller: str  # for when another wants the usual one
    ending: str = ""  # none for a folder


def unique_names(wanted: Sequence[WantedName]) -> list[str]:
    """Choose a portable name for each. None gets a name that two want, so no reader takes one mask for the other."""
    usual_names = [portable(name.usual, name.ending) for name in wanted]
    folders: set[str] = set()
    for name in usual_names:
        folders.update(map(fold, ancestors(name)))
    claims = Counter(map(fold, usual_names))
    claims.update(folders)

    chosen = []
    for want, name in zip(wanted, usual_names, strict=True):
        if claims[fold(name)] > 1:
            name = _free_name(want, claims)
            claims[fold(name)] = 1
        chosen.append(name)
    return chosen


def _free_name(wanted: WantedName, taken: Container[str]) -> str:
    """The fuller name, with a number if that is taken too."""
    name = portable(wanted.fuller, wanted.ending)
    number = 0
    while fold(name) in taken:
        number += 1
        name = portable(wanted.fuller, f"~{number}{wanted.ending}")
    return name


def portable(path: str, ending: str = "") -> str:
    """Change what Windows forbids or reserves in each part of `path`, shorten long parts, and add `ending`."""
    parts = []
    for part in path.split("/"):
        allowed = re.sub(FORBIDDEN, "_", part)
        parts.append(allowed.encode()[:LONGEST].decode(errors="ignore"))
    parts[-1] += ending
    return "/".join(map(_unreserved, parts))


def _unreserved(part: str) -> str:
    prefix = "_" if RESERVED.match(fold(part)) else ""
    return prefix + BAD_ENDING.sub("_", part)
