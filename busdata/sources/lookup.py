"""Finding the file that a table's cell names."""

from collections import defaultdict
from collections.abc import Iterable

from busdata.names import bare, basename, extension, fold, is_media
from busdata.sources.table import as_path


class Lookup:
    """Files by relative path, name or stem, in any letter case."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_path: dict[str, list[str]] = defaultdict(list)
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        for name in names:
            path = _key(name)
            self._by_path[path].append(name)
            for ending in _endings(path):
                self._by_ending[ending].append(name)

    def find(self, cell: str, folder: str = "") -> list[str]:
        """The files that `cell` fits, in a table that lies in `folder`.

        One path must end with the other, so that a row for a missing test/1.png does not go to train/1.png.
        """
        written = as_path(cell)
        path = _key(written)
        found = self._by_path.get(f"{fold(folder)}/{path}") if folder else None
        found = found or self._by_ending.get(path)
        found = found or next((self._by_path[end] for end in _endings(path) if end in self._by_path), [])
        if len(found) > 1:
            found = [name for name in found if extension(name) == extension(written)] or found
            found = [name for name in found if basename(name) == basename(written)] or found
            found = [name for name in found if "/" in written and fold(name) == fold(written)] or found
        return found


def _key(name: str) -> str:
    """Without the extension, since a table often still names the files from which the images were exported."""
    return fold(bare(name) if is_media(name) else name)


def _endings(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
