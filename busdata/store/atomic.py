"""The one way in which files and folders are written: whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from busdata.errors import BusdataError
from busdata.store.scratch import scratch

PARTIAL = ".{}.busdata-partial"  # the name of a file while it is being written


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete and on disk. The caller holds the workspace's lock."""
    partial = path.with_name(PARTIAL.format(path.name))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise unwritable(path, error) from error


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


@contextmanager
def publishing(path: Path) -> Iterator[Path]:
    """A folder that appears at `path` once it is complete and on disk. It takes the place of an empty folder only."""
    path = Path(os.path.realpath(path))
    require_vacant(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with scratch(path.parent) as aside:
            folder = aside / "new"  # unlike `aside`, it has the usual permissions
            folder.mkdir()
            yield folder
            _flush(folder)
            require_vacant(path)
            if path.exists():
                shutil.copymode(path, folder)
                path.rmdir()
            folder.rename(path)
    except OSError as error:
        raise unwritable(path, error) from error


def remove(path: Path) -> None:
    """The file, if it is there."""
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise unwritable(path, error) from error


def require_vacant(path: Path) -> None:
    """Refuse a `path` at which no folder can be published."""
    try:
        if not path.exists():
            return
        if not path.is_dir() or any(path.iterdir()):
            raise BusdataError(
                f"{path} already exists, and busdata neither replaces nor adds to it. Name a new folder."
            )
        if os.path.ismount(path) or path.samefile(Path.cwd()):
            raise BusdataError(f"{path} is the working folder or a mount point. Name a new folder inside it.")
    except OSError as error:
        raise unwritable(path, error) from error


def _flush(folder: Path) -> None:
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def unwritable(path: Path, error: Exception) -> BusdataError:
    cause = getattr(error, "strerror", None) or error
    return BusdataError(f"Cannot write {path}: {cause}. Free some space, or choose a folder that you can write to.")
