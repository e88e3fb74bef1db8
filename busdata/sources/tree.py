"""The names of the files under a folder, and the only way in which readers reach them."""

import os
import sys
import time
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from busdata.errors import BusdataError
from busdata.store import MARKER

_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}
_HIDDEN = (".", "~$")  # the second is the lock file of an open spreadsheet
_SETTLED_NS = 2 * 10**9  # FAT keeps times to 2 s, so a younger file could still change without a trace

_Identity = tuple[int, int]


@dataclass(frozen=True)
class Tree:
    """`root` is absolute; `files` are sorted POSIX names relative to it."""

    root: Path
    files: tuple[str, ...]

    @classmethod
    def scan(cls, path: str | Path) -> "Tree":
        """List the files under `path`, through links, without hidden files, system litter and workspaces."""
        root = Path(os.path.realpath(Path(path).expanduser()))
        try:
            if root.is_file():
                raise BusdataError(
                    f"{path} is a file, not a folder. Give the folder of images; unpack an archive first."
                )
            if not root.is_dir():
                raise BusdataError(f"{path} does not exist. Give the path of the folder that holds the images.")
            files = sorted(_walk(str(root), "", frozenset(map(_identity, root.parents))))
        except OSError as error:
            raise BusdataError(
                f"Cannot list {error.filename}: {error.strerror}. Make it readable, or move it out of the dataset."
            ) from error
        _require_unicode(root, files)
        return cls(root, tuple(files))

    def subtree(self, folder: str) -> "Tree":
        """The tree at `folder`, a POSIX name relative to the root; the empty name is the root."""
        if not folder:
            return self
        start = bisect_left(self.files, folder + "/")
        end = bisect_left(self.files, folder + chr(ord("/") + 1))
        return Tree(self.root / folder, tuple(name[len(folder) + 1 :] for name in self.files[start:end]))

    def outside(self, inner: "Tree") -> tuple[str, ...]:
        """The files that the sub-tree `inner` leaves out."""
        prefix = "".join(part + "/" for part in inner.root.relative_to(self.root).parts)
        return tuple(name for name in self.files if not name.startswith(prefix))

    def path(self, name: str) -> Path:
        return self.root / name

    def open(self, name: str) -> IO[bytes]:
        """A seekable file. Raises OSError."""
        return self.path(name).open("rb")

    def size(self, name: str) -> int:
        """In bytes. Raises OSError."""
        return self.path(name).stat().st_size

    def stamp(self, name: str) -> list[int] | None:
        """What changes when the file does, if that can be trusted. The change time cannot be put back."""
        try:
            status = self.path(name).stat()
        except OSError:
            return None
        settled = abs(time.time_ns() - status.st_ctime_ns) > _SETTLED_NS
        return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino] if settled else None

    def read(self, name: str, size: int = -1) -> bytes:
        """The file's bytes, or the first `size` of them. Raises OSError."""
        with self.open(name) as file:
            return file.read(size)


def _walk(folder: str, prefix: str, ancestors: frozenset[_Identity]) -> Iterator[str]:
    identity = _identity(folder)
    if identity in ancestors:
        return
    with os.scandir(folder) as listing:
        entries = list(listing)
    if prefix and any(entry.name == MARKER for entry in entries):
        return
    for entry in entries:
        if entry.name.startswith(_HIDDEN) or entry.name.lower() in _LITTER:
            continue
        if entry.is_symlink() and not Path(entry).exists():
            yield prefix + entry.name  # a broken link is listed, so that it is reported as unreadable
        elif entry.is_dir():
            yield from _walk(entry.path, f"{prefix}{entry.name}/", ancestors | {identity})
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
