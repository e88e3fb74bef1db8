"""The files that lead from exported names back to private samples. Each is named after its content."""

from pathlib import Path

from busdata.store.atomic import write_whole
from busdata.store.digests import digest
from busdata.store.folder import Store

DIGITS = 12


def keep_renamed(store: Store, content: bytes) -> Path:
    """A later export cannot overwrite an earlier one's file."""
    path = _path(store, digest(content)[:DIGITS])
    write_whole(path, content)
    return path


def damaged_renamed(store: Store) -> list[Path]:
    pattern = _path(store, "[0-9a-f]" * DIGITS)
    return sorted(path for path in pattern.parent.glob(pattern.name) if not _is_intact(path))


def _is_intact(path: Path) -> bool:
    try:
        return digest(path.read_bytes()).startswith(path.stem)
    except OSError:
        return False


def _path(store: Store, stem: str) -> Path:
    return store.root / "renamed" / f"{stem}.csv"
