"""Hidden folders for work in progress. Each has a lock beside it, which tells a live one from a killed command's."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

PREFIX, TOKEN_DIGITS = ".busdata-", 12


@contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    """An empty folder in `parent`, which is removed afterwards. Raises OSError."""
    clear_abandoned(parent)
    with _holding(parent / f"{PREFIX}{secrets.token_hex(TOKEN_DIGITS // 2)}.lock") as folder:
        folder.mkdir(0o700)
        yield folder


def clear_abandoned(parent: Path) -> None:
    for lock in parent.glob(f"{PREFIX}{'[0-9a-f]' * TOKEN_DIGITS}.lock"):
        with suppress(OSError), _holding(lock, wait=False):  # the error says that it is in use, or somebody else's
            pass


@contextmanager
def _holding(lock: Path, wait: bool = True) -> Iterator[Path]:
    """The lock's folder, which goes before the lock does."""
    folder = lock.with_suffix(".partial")
    with FileLock(lock, blocking=wait):
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            if not folder.exists():
                with suppress(OSError):  # Windows removes it on release instead
                    lock.unlink()
