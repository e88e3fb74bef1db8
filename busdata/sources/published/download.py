"""Somebody's copy of a release, whole or in part: its images, their masks, and the files that describe them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.names import basename, extension
from busdata.sources.published.naming import File, Folder, as_key
from busdata.sources.record import Card, Options, Record
from busdata.sources.tree import Tree
from busdata.wording import counted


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

    def record(self, image: File, **facts: Any) -> Record:
        return Record(image.name, tuple(mask.name for mask in self.masks_of(image)), **facts)

    def branches(self) -> Iterator["Download"]:
        """A download for each branch, which sees only that branch's images and documents."""
        for branch in sorted({image["branch"] for image in self.images}):
            images = [image for image in self.images if image["branch"] == branch]
            inner = "/".join((*images[0].home, *filter(None, [branch]))[len(self.tree.root.parts) :])
            names = tuple(name for name in self.tree.files if name.startswith(inner and inner + "/"))
            yield replace(self, tree=Tree(self.tree.root, names), images=images)

    def documents(self, pattern: str, *, separate: bool = False) -> list[Document]:
        """The files of such a name, nearest first. One that is downloaded `separate`ly may lie beside the release."""
        fits = re.compile(pattern, re.IGNORECASE).fullmatch
        trees = [self.tree, *map(_loose_files, self._folders_above(separate))]
        return [Document(tree, name) for tree in trees for name in tree.files if fits(basename(name))]

    def _folders_above(self, separate: bool) -> Iterator[Path]:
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

    def listed(self, document: Document, values: Sequence[str] = ("",)) -> dict[str, str]:
        """A list without a header: on each line an image's number or name, and then one of `values`."""
        found: dict[str, str] = {}
        for line, text in enumerate(self.read(document).decode("utf-8-sig", "replace").splitlines(), 1):
            if cells := re.findall(r'[^\s,;"]+', text):
                key, value = as_key(cells[0].removesuffix(f".{cells[0].rpartition('.')[2]}")), " ".join(cells[1:])
                if not re.fullmatch(r"\d{1,255}", key) or value not in values or found.setdefault(key, value) != value:
                    raise self.damaged(document, f"reads '{text.strip()}' on line {line}")
        return found

    def damaged(self, document: Document, fault: str) -> BusdataError:
        return BusdataError(f"{document.path} {fault}. Use the file as released ({self.card.download}).")


def without_files(document: Document, absent: Sequence[str]) -> Iterator[Finding]:
    if absent:
        message = f"{document.name} lists {counted(len(absent), 'image')} without a file, such as {absent[0]}."
        yield Finding("missing-files", f"{message} Add the files if they are wanted.")


def repeated(names: Sequence[str]) -> Iterator[Finding]:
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
