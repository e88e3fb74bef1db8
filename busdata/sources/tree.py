"""List the files under a folder or in a zip file. Readers reach them in no other way."""

import os
import sys
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import IO
from zipfile import is_zipfile

from busdata.errors import BusdataError
from busdata.kinds import kind_of, stem, suffix
from busdata.sources.archive import Archive
from busdata.store import MARKER

_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}
_HIDDEN = (".", "~$")  # the second is the lock file of an open spreadsheet
_SETTLED_NS = 2 * 10**9  # FAT keeps times to 2 s, so a younger file could still change without a trace
_MOST_WAYS = 1000  # to one folder; ten folders that all link to each other give a million

_Identity = tuple[int, int]


@dataclass(frozen=True)
class Tree:
    """The files of a dataset, or of a part of one.

    `root` is absolute, and may be or lie in a zip file; `files` are sorted POSIX names relative to it. A root that is
    one image file lists just its own name.
    """

    root: Path
    files: tuple[str, ...]

    @classmethod
    def scan(cls, path: str | Path) -> "Tree":
        """List the files under `path`, through links, without hidden files, system litter and workspaces."""
        root = _resolved(path)
        try:
            if not cls.exists(root):
                raise BusdataError(f"{path} does not exist. Give the path of the folder that holds the images.")
            zipped = _zipped(root)
            if zipped:
                files = sorted(_members(*zipped))
            elif root.is_dir():
                above = frozenset(map(_identity, root.parents))
                files = sorted(_walk(str(root), "", above, Counter()))
            else:
                files = [root.name]
                _require_whole_image(cls(root, (root.name,)))
        except OSError as error:
            raise BusdataError(
                f"Cannot list {error.filename}: {error.strerror}. Make it readable, or move it out of the dataset."
            ) from error
        _require_unicode(root, files)
        return cls(root, tuple(files))

    @staticmethod
    def exists(path: str | Path) -> bool:
        """Whether anything is at `path`, on disk or in a zip file. `scan` explains what cannot be read."""
        root = _resolved(path)
        try:
            zipped = _zipped(root)
            if zipped:
                archive, prefix = zipped
                return not prefix or any(name.startswith(prefix) for name in archive.members)
            return root.exists()
        except (OSError, BusdataError):
            return True

    @cached_property
    def name(self) -> str:
        """The root's own name, without its extension if it is a file."""
        return stem(self.root.name) if self.root.is_file() else self.root.name

    @cached_property
    def is_one_file(self) -> bool:
        return not self._zipped and self.root.is_file()

    @cached_property
    def _zipped(self) -> tuple[Archive, str] | None:
        return _zipped(self.root)

    def subtree(self, folder: str) -> "Tree":
        """The tree at `folder`, a POSIX name relative to the root; the empty name is the root."""
        if not folder:
            return self
        start = bisect_left(self.files, folder + "/")
        end = bisect_left(self.files, folder + chr(ord("/") + 1))
        return Tree(self.root / folder, tuple(name[len(folder) + 1 :] for name in self.files[start:end]))

    def outside(self, inner: "Tree") -> tuple[str, ...]:
        """The files that the sub-tree `inner` leaves out."""
        prefix = _prefix(inner.root, self.root)
        return tuple(name for name in self.files if not name.startswith(prefix))

    def path(self, name: str) -> Path:
        """Where the file is, for messages. In a zip file, only `open` reaches it."""
        return (self.root.parent if self.is_one_file else self.root) / name

    def open(self, name: str) -> IO[bytes]:
        """Open a file as seekable bytes. Raises OSError."""
        if self._zipped:
            archive, prefix = self._zipped
            return archive.open(prefix + name)
        return self.path(name).open("rb")

    def size(self, name: str) -> int:
        """A file's size in bytes. Raises OSError."""
        if self._zipped:
            archive, prefix = self._zipped
            return archive.member(prefix + name).file_size
        return self.path(name).stat().st_size

    def stamp(self, name: str) -> list[int] | None:
        """What changes when the file does, if that can be trusted. The change time cannot be put back."""
        try:
            on_disk = self._zipped[0].path if self._zipped else self.path(name)
            status = on_disk.stat()
        except OSError:
            return None
        settled = abs(time.time_ns() - status.st_ctime_ns) > _SETTLED_NS
        return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino] if settled else None

    def read(self, name: str, size: int = -1) -> bytes:
        """The file's bytes, or the first `size` of them. Raises OSError."""
        with self.open(name) as file:
            return file.read(size)


def _require_whole_image(tree: Tree) -> None:
    if suffix(tree.root.name).endswith((".nhdr", ".mhd")):
        raise BusdataError(f"{tree.root} keeps its voxels in another file. Give the folder that holds both.")
    if not kind_of(tree, tree.root.name):
        raise BusdataError(
            f"{tree.root} is no picture, DICOM file, volume, video or .zip. "
            "Give the folder of images; unpack other archives first."
        )


def _resolved(path: str | Path) -> Path:
    return Path(os.path.realpath(Path(path).expanduser()))


def _is_zip(path: Path) -> bool:
    """Whether it is a zip file. A download cache may keep one under its hash, behind a link that bears the name."""
    return path.is_file() and (path.suffix.lower() == ".zip" or (not path.suffix and is_zipfile(path)))


def _zipped(root: Path) -> tuple[Archive, str] | None:
    """The zip file in which `root` lies, and the start of the names of the members under it."""
    path = next(filter(_is_zip, (root, *root.parents)), None)
    if path is None:
        return None
    status = path.stat()
    archive = _archive(path, (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino))
    return archive, _prefix(root, path)


def _prefix(inner: Path, outer: Path) -> str:
    """How the names under `inner` begin when they are relative to `outer`."""
    return "".join(part + "/" for part in inner.relative_to(outer).parts)


@lru_cache(maxsize=8)
def _archive(path: Path, version: tuple[int, ...]) -> Archive:
    """Open a zip file once for all the trees in one version of it."""
    return Archive(path)


def _members(archive: Archive, prefix: str) -> Iterator[str]:
    """The names under `prefix`, without hidden files, system litter and workspaces."""
    names = [name.removeprefix(prefix) for name in archive.members if name.startswith(prefix)]
    workspaces = tuple(name.removesuffix(MARKER) for name in names if name.endswith("/" + MARKER))
    for name in names:
        if not name.startswith(workspaces) and not any(map(_is_litter, name.split("/"))):
            yield name


def _is_litter(name: str) -> bool:
    return name.startswith(_HIDDEN) or name.lower() in _LITTER


def _walk(folder: str, prefix: str, ancestors: frozenset[_Identity], ways: Counter[_Identity]) -> Iterator[str]:
    """The names under a folder on disk. A link back to one of its `ancestors` is not followed."""
    identity = _identity(folder)
    if identity in ancestors:
        return
    ways[identity] += 1
    if ways[identity] > _MOST_WAYS:
        raise BusdataError(
            f"Links lead to {_resolved(folder)} in over {_MOST_WAYS:,} ways. Remove the links that loop."
        )
    with os.scandir(folder) as listing:
        entries = list(listing)
    if prefix and any(entry.name == MARKER for entry in entries):
        return
    for entry in entries:
        if _is_litter(entry.name):
            continue
        if entry.is_symlink() and not Path(entry).exists():
            yield prefix + entry.name  # a broken link is listed, so that it is reported as unreadable
        elif entry.is_dir():
            yield from _walk(entry.path, f"{prefix}{entry.name}/", ancestors | {identity}, ways)
        elif entry.is_file():
            yield prefix + entry.name


def _identity(folder: str | Path) -> _Identity:
    status = Path(folder).stat()
    return status.st_dev, status.st_ino


def _require_unicode(root: Path, files: list[str]) -> None:
    for name in (str(root), *files):
        try:
            name.encode()
        except UnicodeEncodeError:
            fix = "Rename it" if sys.getfilesystemencoding() == "utf-8" else "Set PYTHONUTF8=1"
            raise BusdataError(f"The name {os.fsencode(root / name)!r} cannot be read as text. {fix}.") from None
