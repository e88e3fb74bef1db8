"""Find what a name stands for, by the endings of paths."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from busdata.names import as_path, bare, basename, extension, fold, is_media

Value = TypeVar("Value")


def path_key(path: str) -> str:
    """Spell a path in one letter case and without its extension, since a table often names the files before export."""
    return fold(bare(path) if is_media(path) else path)


class NameIndex(Generic[Value]):
    """Values by their paths. A name finds them by the whole path or by its last levels, as `key` spells them."""

    def __init__(self, named: Iterable[tuple[str, Value]], key: Callable[[str], str] = path_key) -> None:
        self._key = key
        self._by_path: dict[str, list[tuple[str, Value]]] = defaultdict(list)
        self._by_ending: dict[str, list[tuple[str, Value]]] = defaultdict(list)
        for item in named:
            path = key(item[0])
            self._by_path[path].append(item)
            for ending in _endings(path):
                self._by_ending[ending].append(item)

    def find(self, name: str, folder: str = "") -> list[Value]:
        """Find the values that `name` fits, in a table that lies in `folder`.

        One path must end with the other, so that a row for a missing test/1.png does not go to train/1.png.
        """
        written = as_path(name)
        path = self._key(written)
        found = self._by_path.get(f"{fold(folder)}/{path}") if folder else None
        found = found or self._by_ending.get(path) or self._ending_of(path)
        if len(found) > 1:
            found = _preferring(found, extension, written)
            found = _preferring(found, basename, written)
            if "/" in written:
                found = _preferring(found, fold, written)
        return [value for _, value in found]

    def nearest(self, path: str) -> tuple[int, list[Value]]:
        """Find the values whose paths share the longest ending with `path`, and the number of folders in that."""
        for ending in _endings(self._key(path)):
            if ending in self._by_ending:
                return ending.count("/"), [value for _, value in self._by_ending[ending]]
        return 0, []

    def _ending_of(self, path: str) -> list[tuple[str, Value]]:
        """Find the longest whole path with which `path` ends, as one from another machine does."""
        for ending in _endings(path):
            if ending in self._by_path:
                return self._by_path[ending]
        return []


class Lookup(NameIndex[str]):
    """Files by their relative path, name or stem."""

    def __init__(self, names: Iterable[str]) -> None:
        super().__init__((name, name) for name in names)


def _preferring(found: list[tuple[str, Value]], trait: Callable[[str], str], written: str) -> list[tuple[str, Value]]:
    """Keep those whose path has the same trait as the name that was written, if any has."""
    wanted = trait(written)
    return [item for item in found if trait(item[0]) == wanted] or found


def _endings(path: str) -> list[str]:
    """The longest first."""
    levels = path.split("/")
    return ["/".join(levels[start:]) for start in range(len(levels))]
