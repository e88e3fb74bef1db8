"""Results keyed by the content from which they came. The cache can be deleted at any time between commands."""

import json
import secrets
import sqlite3
import threading
import time
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from busdata.store.atomic import unwritable

REVISION = 4  # raise it whenever a cached result would come out differently; audits then go stale too
COMMIT_SECONDS = 5  # the most work that an interruption loses
KEYS_AT_ONCE = 900  # the oldest SQLite takes 999 values in one statement
PART = 2**20  # bytes of an array in one entry

SETUP = """
PRAGMA page_size = 16384;
PRAGMA synchronous = OFF;
PRAGMA secure_delete = OFF;
CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, checksum INTEGER, value BLOB);
"""


class DamagedCache(Exception):
    """The cache has been deleted because it was damaged; the work can start again."""


def mask_key(mask_hash: str) -> str:
    """The key of a mask, as `pack_mask` gives it."""
    return f"mask/{mask_hash}"


def preview_key(pixel_hash: str) -> str:
    """The key of a small grey JPEG, which every readable frame has."""
    return f"preview/{pixel_hash}"


def fingerprint_key(pixel_hash: str) -> str:
    """The key of a packed `Fingerprint`, which every frame has that is not blank."""
    return f"fingerprint/{pixel_hash}"


class Cache:
    """Bytes by key, in SQLite.

    It is safe to share between threads. An entry's checksum covers its key, so a damaged index finds nothing wrong.
    """

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._lock = threading.Lock()
        self._committed = time.monotonic()

    def get(self, key: str) -> bytes | None:
        with self._lock:
            row = self._connection.execute("SELECT checksum, value FROM entries WHERE key = ?", (key,)).fetchone()
        return _checked(key, *row) if row else None

    def gather(self, keys: Collection[str]) -> dict[str, bytes]:
        """The entries that are there, of at most KEYS_AT_ONCE keys."""
        query = f"SELECT key, checksum, value FROM entries WHERE key IN ({','.join('?' * len(keys))})"
        with self._lock:
            rows = self._connection.execute(query, tuple(keys)).fetchall()
        return {key: _checked(key, checksum, value) for key, checksum, value in rows}

    def __getitem__(self, key: str) -> bytes:
        """An entry that another entry vouches for."""
        value = self.get(key)
        if value is None:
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

    def recall_each(self, keys: Iterable[str]) -> Iterator[Any]:
        """As `recall`, in a third of the time."""
        remaining = iter(keys)
        while batch := list(islice(remaining, KEYS_AT_ONCE)):
            values = self.gather(batch)
            joined = b",".join([values.get(key, b"null") for key in batch])
            yield from json.loads(b"[%b]" % joined)

    def remember(self, key: str, value: object) -> None:
        """Store a value as JSON."""
        self[key] = json.dumps(value).encode()

    def stow(self, key: str, arrays: Sequence[NDArray[Any]]) -> None:
        """Replace the arrays under `key`. Their parts bear a new name, so that no old part can pass for a new one."""
        with self._lock:
            self._connection.execute("DELETE FROM entries WHERE key BETWEEN ? AND ?", (f"{key}#", f"{key}#~"))
            self._connection.commit()  # or the old parts would be copied to the journal
        name = f"{key}#{secrets.token_hex(8)}"
        for part, data in _parts(name, arrays):
            self[part] = data.tobytes()
        layouts = [(array.dtype.str, array.shape) for array in arrays]
        self.remember(f"{key}#", [name, layouts])

    def fetch(self, key: str) -> list[NDArray[Any]]:
        """The arrays that `stow` stored, if any."""
        name, layouts = self.recall(f"{key}#") or ("", [])
        arrays = [np.empty(shape, dtype) for dtype, shape in layouts]
        for part, data in _parts(name, arrays):
            data[:] = np.frombuffer(self[part], np.uint8)
        return arrays


@contextmanager
def open_cache(folder: Path) -> Iterator[Cache]:
    """Open the cache of this revision, and delete any other. A damaged one is deleted too, with `DamagedCache`."""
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


def _parts(name: str, arrays: Sequence[NDArray[Any]]) -> Iterator[tuple[str, NDArray[np.uint8]]]:
    for number, array in enumerate(arrays):
        data = array.ravel().view(np.uint8)
        for start in range(0, len(data), PART):
            yield f"{name}/{number}/{start}", data[start : start + PART]


def _checked(key: object, checksum: object, value: object) -> bytes:
    if not (isinstance(key, str) and isinstance(value, bytes) and checksum == _checksum(key, value)):
        raise DamagedCache(key)
    return value


def _checksum(key: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key.encode()))
