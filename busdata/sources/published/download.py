"""Somebody's copy of a release, whole or in part: its files by the release's names, its documents and its own split."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.names import basename, extension, fold
from busdata.sources.record import Card, Options, Placement, Record
from busdata.sources.tree import Tree
from busdata.wording import counted

PICTURE = r"\.(?:png|jpe?g|bmp|tiff?)"  # repacks convert them
SORTED = r"(?:(?:train|training|val|valid|validation|test|benign|malignant|malign|normal)/)*"  # as repacks sort them

Folder = tuple[str, ...]  # the parts of an absolute path
Part = Literal["train", "val", "test"]

SCHEME = "release"  # the name of a dataset's one fixed split
PARTS: dict[str, Part] = {
    **dict.fromkeys(("train", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    "test": "test",
}


class Naming(NamedTuple):
    """Patterns for a file's innermost folders, each ending in a slash, and for its name. Letter case does not count.

    An image and its masks agree in the groups `branch`, `part`, `label` and `key`. A `branch` is a folder that can be
    downloaded alone, and a file under `repeat` is a second copy of one with its key.
    """

    folders: str
    name: str


@dataclass(frozen=True)
class File:
    """A file that fits a `Naming`. Indexed by a group's name, it gives that part of its path, or an empty text."""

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
        """What an image and its masks have in common."""
        return self["branch"].lower(), self["part"].lower(), self["label"].lower(), self.key


def as_key(text: str) -> str:
    """One spelling for an image's number or name. Names pad numbers with zeros, and tables do not."""
    number = re.fullmatch(r"(\d{1,255})(?:[.,]0+)?", text)
    return str(int(number[1])) if number else fold(text)


def name_in(tree: Tree, folder: Folder, branch: str = "") -> str:
    """The name in the tree of a folder, or of its `branch`. It is empty for the root and what lies above it."""
    parts = (*folder, branch) if branch else folder
    return "/".join(parts[len(tree.root.parts) :])


def by_folder(tree: Tree) -> dict[str, list[str]]:
    """The names in each folder, which is empty or ends in a slash."""
    folders = defaultdict(list)
    for name in tree.files:
        folders[name[: name.rfind("/") + 1]].append(name)
    return folders


def matching_files(tree: Tree, folders: Mapping[str, list[str]], naming: Naming) -> Iterator[File]:
    """The files that fit a naming. Folders are matched first, so that most trees cost one match per folder."""
    above = "".join(re.sub(r"(?i)\.zip$", "", part.strip("/\\")) + "/" for part in tree.root.parts)
    folder_pattern = re.compile(rf"((?:[^/]*/)*?)(?:{naming.folders})", re.IGNORECASE)
    name_pattern = re.compile(naming.name, re.IGNORECASE)
    for folder, names in folders.items():
        in_folder = folder_pattern.fullmatch(above + folder)
        if in_folder is None:
            continue
        home_depth = in_folder[1].count("/")
        home = (*tree.root.parts, *folder.split("/"))[:home_depth]
        folder_groups = in_folder.groupdict()
        for name in names:
            in_name = name_pattern.fullmatch(name, len(folder))
            if in_name:
                yield File(name, home, folder_groups | in_name.groupdict())


class Document(NamedTuple):
    """A table, list or JSON file, in a dataset's tree or beside it."""

    tree: Tree
    name: str

    @classmethod
    def at(cls, path: Path) -> "Document":
        return cls(Tree(path.absolute().parent, (path.name,)), path.name)

    @property
    def path(self) -> Path:
        return self.tree.path(self.name)


@dataclass
class Download:
    """The files of one release that lie in a tree, and the means to read the documents that describe them."""

    card: Card
    tree: Tree
    home: Folder
    images: list[File]
    masks: list[File]
    extras: list[File]  # files of the release that are neither
    options: Options = field(default_factory=Options)
    used: set[Path] = field(default_factory=set)  # the documents that have been read

    @cached_property
    def _masks(self) -> dict[tuple[str, ...], list[File]]:
        masks = defaultdict(list)
        for mask in self.masks:
            masks[mask.identity].append(mask)
        return dict(masks)

    def masks_of(self, image: File) -> list[File]:
        return self._masks.get(image.identity, [])

    def record(self, image: File, **fields: Any) -> Record:
        """The record of an image, with its masks."""
        return Record(image.name, tuple(mask.name for mask in self.masks_of(image)), **fields)

    def branches(self) -> Iterator["Download"]:
        """A download for each branch, which sees only that branch's images and documents."""
        for branch in sorted({image["branch"] for image in self.images}):
            images = [image for image in self.images if image["branch"] == branch]
            inner = name_in(self.tree, images[0].home, branch)
            prefix = f"{inner}/" if inner else ""
            names = tuple(name for name in self.tree.files if name.startswith(prefix))
            yield replace(self, tree=Tree(self.tree.root, names), images=images)

    def documents(self, pattern: str, *, separate: bool = False) -> list[Document]:
        """The files of such a name, nearest first. One that is downloaded `separate`ly may lie beside the release."""
        fits = re.compile(pattern, re.IGNORECASE).fullmatch
        found = []
        for tree in (self.tree, *map(_loose_files, self._folders_above(separate))):
            found += [Document(tree, name) for name in tree.files if fits(basename(name))]
        return found

    def document(self, pattern: str) -> Document | None:
        """The nearest file of such a name."""
        return next(iter(self.documents(pattern)), None)

    def _folders_above(self, separate: bool) -> Iterator[Path]:
        """The folders above the tree, up to the release's top folder or to the one that holds it."""
        top = min(Path(*self.home), self.tree.root)
        if separate:
            while top.parent != top and (top.parent.stem == top.stem or top.parent.is_file()):  # doubled, or a zip
                top = top.parent
            top = top.parent
        return (folder for folder in self.tree.root.parents if folder.is_relative_to(top))

    def read(self, document: Document) -> bytes:
        self.used.add(document.path)
        try:
            return document.tree.read(document.name)
        except OSError as error:
            raise BusdataError(f"Cannot read {document.path}: {error.strerror}. Check its path.") from error

    def json(self, document: Document) -> Any:
        try:
            return json.loads(self.read(document))
        except (ValueError, RecursionError) as error:
            raise self.damaged(document, f"is cut short or is not JSON ({error})") from error

    def read_list(self, document: Document, values: Sequence[str] = ("",)) -> dict[str, str]:
        """Read a list without a header: on each line an image's number or name, and then one of `values`."""
        found: dict[str, str] = {}
        lines = self.read(document).decode("utf-8-sig", "replace").splitlines()
        for number, line in enumerate(lines, 1):
            cells = re.findall(r'[^\s,;"]+', line)
            if not cells:
                continue
            key = as_key(cells[0].rsplit(".", 1)[0])
            value = " ".join(cells[1:])
            is_valid = re.fullmatch(r"\d{1,255}", key) and value in values
            if not is_valid or found.setdefault(key, value) != value:
                raise self.damaged(document, f"reads '{line.strip()}' on line {number}")
        return found

    def damaged(self, document: Document, fault: str) -> BusdataError:
        return BusdataError(f"{document.path} {fault}. Use the file as released ({self.card.download}).")


def without_files(document: Document, absent: Sequence[str]) -> Iterator[Finding]:
    """The finding for the images that a document lists and the download lacks, if there are any."""
    if absent:
        message = f"{document.name} lists {counted(len(absent), 'image')} without a file, such as {absent[0]}."
        yield Finding("missing-files", f"{message} Add the files if they are wanted.")


def absent_keys(listed: Mapping[str, str], images: Sequence[File]) -> list[str]:
    """The numbers in a list that none of the images has, in order."""
    return sorted(listed.keys() - {image.key for image in images}, key=int)


def repeated(names: Sequence[str]) -> Iterator[Finding]:
    """The finding for the second copies that a release ships, if there are any."""
    if names:
        message = f"The release repeats {counted(len(names), 'file')}, such as {names[0]}. Each is read once."
        yield Finding("repeated-files", message)


def _loose_files(folder: Path) -> Tree:
    """A folder's own files. What lies deeper is other people's, and may be vast."""
    names: list[str] = []
    with suppress(OSError):
        names = [path.name for path in folder.iterdir()] if folder.is_dir() else list(Tree.scan(folder).files)
    visible = (name for name in names if "/" not in name and extension(name) and not name.startswith((".", "~$")))
    return Tree(folder, tuple(sorted(visible)))


def in_part(name: str) -> tuple[Placement, ...]:
    """The place in the fixed split that a folder or file of this name stands for, if any."""
    part = PARTS.get(name.lower())
    return (Placement(SCHEME, 0, part),) if part else ()


def parts_by_index(download: Download, document: Document, images: Sequence[File]) -> dict[str, Part]:
    """Read {"train": [...], "val": [...]}, indexes into the sorted names, as the part of each image's name.

    Positions shift when files are missing. The names count from 0000, so they are then taken for the indexes.
    """
    lists = download.json(document)
    parts: dict[int, Part] = {}
    for part in (PARTS["train"], PARTS["val"]):
        indexes = lists.get(part) if isinstance(lists, dict) else None
        if not isinstance(indexes, list) or not all(isinstance(index, int) for index in indexes):
            raise download.damaged(document, f"has no list of indexes under '{part}'")
        twice = parts.keys() & indexes
        if twice:
            raise download.damaged(document, f"puts image {min(twice)} in both parts")
        parts |= dict.fromkeys(indexes, part)
    ordered = sorted(images, key=lambda image: image.name)
    is_complete = len(ordered) == len(parts)
    by_name = {}
    for position, image in enumerate(ordered):
        index = position if is_complete else int(image.key)
        if index in parts:
            by_name[image.name] = parts[index]
    return by_name
