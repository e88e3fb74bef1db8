"""How a release names its files, and which files of a tree bear those names."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from busdata.names import fold
from busdata.sources.tree import Tree

PICTURE = r"\.(?:png|jpe?g|bmp|tiff?)"  # repacks convert them
SORTED = r"(?:(?:train|training|val|valid|validation|test|benign|malignant|malign|normal)/)*"  # as repacks sort them

Folder = tuple[str, ...]  # the parts of an absolute path


class Naming(NamedTuple):
    """Patterns for a file's innermost folders, each ending in a slash, and for its name. Letter case does not count.

    An image and its masks agree in the groups `branch`, `part`, `label` and `key`. A `branch` is a folder that can be
    downloaded alone, and a file under `repeat` is a second copy of one with its key.
    """

    folders: str
    name: str


@dataclass(frozen=True)
class File:
    name: str  # in the tree
    home: Folder  # the release's top folder, which lies above the tree if only a part of it was given
    groups: Mapping[str, str | None]

    def __getitem__(self, group: str) -> str:
        return self.groups.get(group) or ""

    @property
    def key(self) -> str:
        return as_key(self["key"])

    @property
    def identity(self) -> tuple[str, ...]:
        return self["branch"].lower(), self["part"].lower(), self["label"].lower(), self.key


def as_key(text: str) -> str:
    """Names pad numbers with zeros, and tables do not."""
    number = re.fullmatch(r"(\d{1,255})(?:[.,]0+)?", text)
    return str(int(number[1])) if number else fold(text)


def by_folder(tree: Tree) -> dict[str, list[str]]:
    """The names in each folder, which is empty or ends in a slash."""
    folders = defaultdict(list)
    for name in tree.files:
        folders[name[: name.rfind("/") + 1]].append(name)
    return folders


def named_so(tree: Tree, folders: Mapping[str, list[str]], naming: Naming) -> Iterator[File]:
    """Folders are matched first, so that most trees cost one match per folder."""
    above = "".join(re.sub(r"(?i)\.zip$", "", part.strip("/\\")) + "/" for part in tree.root.parts)
    fits_folder = re.compile(rf"((?:[^/]*/)*?)(?:{naming.folders})", re.IGNORECASE).fullmatch
    fits_name = re.compile(naming.name, re.IGNORECASE).fullmatch
    for folder, names in folders.items():
        if inner := fits_folder(above + folder):
            home, groups = (*tree.root.parts, *folder.split("/"))[: inner[1].count("/")], inner.groupdict()
            for name in names:
                if named := fits_name(name, len(folder)):
                    yield File(name, home, groups | named.groupdict())
