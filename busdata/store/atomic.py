"""Write files and folders whole or not at all, by way of hidden ones that a later command clears if they are left."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from busdata.errors import BusdataError

PARTIAL = ".{}.busdata-partial"  # the name of a file while it is being written
SCRATCH_PREFIX, TOKEN_DIGITS = ".busdata-", 12  # of the name of a scratch folder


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
    """Remove a file, if it is there."""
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


@contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    """An empty hidden folder in `parent`, which is removed afterwards. Raises OSError.

    It has a lock beside it, which tells a live one from a killed command's.
    """
    clear_abandoned(parent)
    token = secrets.token_hex(TOKEN_DIGITS // 2)
    with _holding(parent / f"{SCRATCH_PREFIX}{token}.lock") as folder:
        folder.mkdir(0o700)
        yield folder


def clear_abandoned(parent: Path) -> None:
    """Remove the scratch folders in `parent` that no command holds."""
    for lock in parent.glob(f"{SCRATCH_PREFIX}{'[0-9a-f]' * TOKEN_DIGITS}.lock"):
        with suppress(OSError), _holding(lock, wait=False):  # the error says that it is in use, or somebody else's
            pass


@contextmanager
def _holding(lock: Path, wait: bool = True) -> Iterator[Path]:
    """Hold a scratch folder's lock, and then remove the folder before the lock."""
    folder = lock.with_suffix(".partial")
    with FileLock(lock, blocking=wait):
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            if not folder.exists():
                with suppress(OSError):  # Windows removes it on release instead
                    lock.unlink()


def unwritable(path: Path, error: Exception) -> BusdataError:
    cause = getattr(error, "strerror", None) or error
    return BusdataError(f"Cannot write {path}: {cause}. Free some space, or choose a folder that you can write to.")
