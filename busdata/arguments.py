"""Where a function takes several paths or names, it takes a single one too."""

from collections.abc import Iterable
from os import PathLike

StrPath = str | PathLike[str]
Paths = StrPath | Iterable[StrPath]


def as_paths(paths: Paths) -> list[StrPath]:
    return [paths] if isinstance(paths, str | PathLike) else list(paths)


def as_names(names: Iterable[str]) -> tuple[str, ...]:
    """Sorted, and each of them once."""
    return (names,) if isinstance(names, str) else tuple(sorted(set(names)))
