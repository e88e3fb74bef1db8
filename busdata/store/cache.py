"""Results keyed by the content from which they came. The cache can be deleted at any time between commands."""

import json
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from busdata.store.atomic import unwritable

REVISION = 1  # raise it whenever a cached result would come out differently; audits then go stale too
COMMIT_SECONDS = 5  # the most work that an interruption loses

SETUP = """
PRAGMA page_size = 16384;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, checksum INTEGER, value BLOB);
"""


class DamagedCache(Exception):
    """The cache has been deleted because it was damaged; the work can start again."""


class Cache:
    """Safe to share between threads. An entry's checksum covers its key, so a damaged index finds nothing wrong."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._lock = threading.Lock()
        self._committed = time.monotonic()

    def get(self, key: str) -> bytes | None:
        with self._lock:
            row = self._connection.execute("SELECT checksum, value FROM entries WHERE key = ?", (key,)).fetchone()
        if row and (not isinstance(row[1], bytes) or row[0] != _checksum(key, row[1])):
            raise DamagedCache(key)
        return row[1] if row else None

    def __getitem__(self, key: str) -> bytes:
        """An entry that another entry vouches for."""
        if (value := self.get(key)) is None:
            raise DamagedCache(key)
        return value

    def __setitem__(self, key: str, value: bytes) -> None:
        row = key, _checksum(key, value), value
        with self._lock:
            self._connection.execute("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", row)
            if time.monotonic() - self._committed > COMMIT_SECONDS:
                self._connection.commit()
                self._committed = time.monotonic()

    def keys(self, prefix: str) -> set[str]:
        with self._lock:
            rows = self._connection.execute("SELECT key FROM entries WHERE key BETWEEN ? AND ?", (prefix, prefix + "~"))
            return {key for (key,) in rows}

    def recall(self, key: str) -> Any:
        """The value that `remember` stored, or None."""
        return json.loads(self.get(key) or b"null")

    def remember(self, key: str, value: object) -> None:
        self[key] = json.dumps(value).encode()


@contextmanager
def open_cache(folder: Path) -> Iterator[Cache]:
    path = folder / f"busdata-{REVISION}.sqlite"
    try:
        folder.mkdir(exist_ok=True)
        for other in folder.glob("busdata-*.sqlite"):
            if other != path:
                other.unlink()
        connection = sqlite3.connect(path, check_same_thread=False)
    except (OSError, sqlite3.Error) as error:
        raise unwritable(path, error) from error
    try:
        _set_up(connection)
        yield Cache(connection)
    except (sqlite3.DatabaseError, DamagedCache) as error:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            raise unwritable(path, error) from error
        connection.close()
        path.unlink()
        raise DamagedCache(path) from error
    finally:
        with suppress(sqlite3.Error):  # what is lost here is only computed again
            connection.commit()
        connection.close()


def _set_up(connection: sqlite3.Connection) -> None:
    try:
        connection.executescript(SETUP)
    except UnicodeDecodeError as error:  # SQLite's message quotes the damaged schema
        raise DamagedCache from error


def _checksum(key: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key.encode()))
