"""Where each artefact lives in a workspace, and the lock that gives a command the workspace to itself."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from filelock import FileLock, Timeout

from busdata.arguments import as_names
from busdata.errors import BusdataError
from busdata.store import MARKER
from busdata.store.atomic import PARTIAL, clear_abandoned, unwritable, write_whole
from busdata.store.digests import digest
from busdata.store.key import HASHED, make_key, read_key
from busdata.store.schemas import OFFICIAL, SAMPLES, SPLIT, Schema
from busdata.store.tables import Table, read_table, write_table

FOLDERS = {SAMPLES.kind: "samples", OFFICIAL.kind: "official", SPLIT.kind: "splits"}
WRITTEN_IN = (".", *FOLDERS.values(), "priors", "priors/*", "renamed")
PATIENCE = 3  # seconds for which a command waits for the lock before it says so
LONGEST_NAME = 200  # bytes, as a file name
RENAMED_DIGITS = 12  # of the digest after which a file in renamed/ is named

# What Windows refuses in a file's name, as regular expressions. Letter case does not count.
FORBIDDEN = r'[\x00-\x1f<>:"/\\|?*]'  # anywhere in it
DROPPED = r"[. ]\Z"  # from its end
DEVICE = r"(?:con|conin\$|conout\$|prn|aux|nul|(?:com|lpt)[\d¹²³]) *(?:\.|$)"  # at its start
# Percent-encoded in a name, as are the escape itself, a dot that would hide the file, and a device's first letter.
UNSAFE = re.compile(rf"{FORBIDDEN}|{DROPPED}|%|^\.|^(?={DEVICE}).", re.IGNORECASE)


@dataclass(frozen=True)
class Store:
    """A workspace's folder. It can be asked for names before it is opened as a `Workspace`."""

    root: Path

    def __post_init__(self) -> None:
        object.__setattr__(self, "root", self.root.expanduser())

    @property
    def report(self) -> Path:
        return self.root / "report.html"

    @property
    def key_file(self) -> Path:
        return self.root / "secret.key"

    def path(self, schema: Schema, name: str | None = None) -> Path:
        """Where a table is stored. Datasets and splits have a `name`; a workspace has one each of the others."""
        if name is None:
            return self.root / f"{schema.kind}.parquet"
        stem = UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", name)
        if not name.strip() or len(stem.encode()) > LONGEST_NAME:
            raise BusdataError(f"'{name}' cannot be a name: it is empty or over {LONGEST_NAME} bytes. Choose another.")
        return self.root / FOLDERS[schema.kind] / f"{stem}.parquet"

    def names(self, schema: Schema) -> list[str]:
        return sorted(unquote(path.stem) for path in (self.root / FOLDERS[schema.kind]).glob("[!.]*.parquet"))

    def read(self, schema: Schema, name: str | None = None) -> Table:
        return read_table(self.path(schema, name), schema)

    def write(self, schema: Schema, table: Table, name: str | None = None) -> None:
        write_table(self.path(schema, name), table)

    @cached_property
    def key(self) -> bytes:
        """The secret with which private ids are hashed. It is made when first needed, under the lock."""
        if not self.has_had_key():
            make_key(self.key_file)
        return read_key(self.key_file)

    def has_had_key(self) -> bool:
        """Whether a key was ever made here: its file is there, or something that was hashed with it."""
        if self.key_file.exists() or any(self.root.glob("renamed/*.csv")):
            return True
        for name in self.names(SAMPLES):
            rows = self.read(SAMPLES, name).rows
            if rows["links"].map(len).any() or rows["series_id"].str.contains(HASHED).any():
                return True
        return False

    def renew_key(self) -> None:
        """Make a key in the place of a lost one. The caller holds the lock."""
        if self.key_file.exists():
            raise BusdataError(f"{self.key_file} is there, and is never replaced. Omit --new-key, or delete it first.")
        make_key(self.key_file)

    def require_datasets(self) -> list[str]:
        """The names of the datasets, of which there must be one."""
        names = self.names(SAMPLES)
        if not names:
            raise BusdataError(
                f"The workspace {self.root} holds no dataset. Run busdata audit PATH, or name your workspace with -m."
            )
        return names

    def choose_datasets(self, datasets: Iterable[str]) -> list[str]:
        """The chosen datasets, or all of them if none is chosen."""
        known = self.require_datasets()
        chosen = as_names(datasets)
        unknown = [name for name in chosen if name not in known]
        if unknown:
            raise BusdataError(f"There is no dataset {unknown[0]} in the workspace. Choose from {', '.join(known)}.")
        return list(chosen) or known

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Create the workspace if need be, and wait until no other command is using it."""
        if self.report.exists() and not ((self.root / MARKER).exists() or self.names(SAMPLES)):
            raise BusdataError(f"{self.report} is not busdata's, and would be replaced. Choose another folder with -m.")
        lock = FileLock(self.root / ".lock")
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            # Readers skip a marked folder, so one that holds somebody's data stays unmarked.
            if all(path.name.startswith((".", "README")) for path in self.root.iterdir()):
                (self.root / MARKER).touch()
            try:
                lock.acquire(PATIENCE)
            except Timeout:
                print(f"Waiting for another command to finish in {self.root}.", file=sys.stderr)
                lock.acquire()
        except OSError as error:
            raise unwritable(self.root, error) from error
        try:
            self._clear_leftovers()
            yield
        finally:
            lock.release()

    def _clear_leftovers(self) -> None:
        """Remove unfinished files. Under the lock, any such is a killed command's."""
        clear_abandoned(self.root)
        for folder in WRITTEN_IN:
            for path in self.root.glob(f"{folder}/{PARTIAL.format('*')}"):
                with suppress(OSError):
                    path.unlink()


def keep_renamed(store: Store, content: bytes) -> Path:
    """Store a file that leads from exported names back to private samples.

    It is named after its content, so a later export cannot overwrite it.
    """
    path = _renamed_path(store, digest(content)[:RENAMED_DIGITS])
    write_whole(path, content)
    return path


def damaged_renamed(store: Store) -> list[Path]:
    """The files of `keep_renamed` whose content no longer fits their names."""
    pattern = _renamed_path(store, "[0-9a-f]" * RENAMED_DIGITS)
    return sorted(path for path in pattern.parent.glob(pattern.name) if not _is_intact(path))


def _is_intact(path: Path) -> bool:
    try:
        return digest(path.read_bytes()).startswith(path.stem)
    except OSError:
        return False


def _renamed_path(store: Store, stem: str) -> Path:
    return store.root / "renamed" / f"{stem}.csv"
