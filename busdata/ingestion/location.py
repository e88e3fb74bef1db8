"""Find a dataset once its workspace has been moved or copied.

A dataset's root and table are stored as absolute paths, so a copied project would go on reading the original. The
workspace therefore remembers where it was. What lies at the same place relative to it now is taken if it is the same
data, and asked about if it only has the same names, or has been rearranged or renamed.
"""

import filecmp
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from busdata.errors import BusdataError
from busdata.ingestion.dataset import Dataset
from busdata.ingestion.scan import content_hash
from busdata.sources.tree import Tree
from busdata.store.atomic import write_whole
from busdata.store.folder import Store
from busdata.store.sealed import DAMAGE, seal, unseal
from busdata.store.tables import DamagedTable, Table

KIND = "location"
FILE_NAME = ".location.json"  # hidden, since a workspace may lie among the data
PROBES = 16  # files that are hashed to tell a copy from other data


@dataclass(frozen=True)
class Location:
    """Where a dataset is now, and where else it may be."""

    dataset: Dataset
    copy: Dataset | None = None  # the dataset at another place, which may as well be meant

    @property
    def table_is_in_doubt(self) -> bool:
        return self.copy is not None and self.copy.table != self.dataset.table

    def certain(self, store: Store) -> Dataset:
        """The dataset, unless the user must first say which is meant."""
        if self.copy:
            raise self.question(store)
        return self.dataset

    def question(self, store: Store) -> BusdataError:
        old = self.dataset
        copy = self.copy or old
        first, second = (old.root, copy.root) if old.root != copy.root else (old.table, copy.table)
        return BusdataError(
            f"The dataset {old.name} was read from {first}, but {second} lies with the workspace, as in a copied "
            f"project. To read that one, run `{_relocate_command(copy, store)}`; to go on reading the first, run "
            f"`{_relocate_command(old, store)}`."
        )


class Locations:
    """For each dataset, where the workspace was when its paths were last stored."""

    def __init__(self, store: Store) -> None:
        self._file = store.root / FILE_NAME
        self._here = _real(store.root)

    def find(self, stored: Table) -> Location:
        """Where the dataset of a stored table of samples is now."""
        dataset = Dataset.of(stored.parameters)
        before = self._read().get(dataset.name)
        if before == str(self._here):
            return Location(dataset)
        if before is None:
            return _look_beside(dataset, stored.rows, self._here)
        return _follow(dataset, stored.rows, Path(before), self._here)

    def remember(self, dataset: Dataset) -> None:
        """Note where the workspace is, once the dataset's table is stored. Say so if it has left its data behind."""
        known = self._read()
        before = known.get(dataset.name)
        if before == str(self._here):
            return
        write_whole(self._file, seal(KIND, {"datasets": known | {dataset.name: str(self._here)}}))
        root = Path(dataset.root)
        if before and root.is_relative_to(Path(before).parent) and not root.is_relative_to(self._here.parent):
            print(
                f"The workspace has moved, and still reads {dataset.name} from {root}. To read a copy, run "
                f"busdata ingest NEW_PATH --name {shlex.quote(dataset.name)} --relocate.",
                file=sys.stderr,
            )

    def _read(self) -> dict[str, str]:
        if not self._file.exists():
            return {}
        try:
            return dict(unseal(self._file, KIND)["datasets"])
        except DAMAGE as error:
            raise DamagedTable(f"{self._file} is damaged or was edited. Restore it, or delete it.") from error


def _relocate_command(dataset: Dataset, store: Store) -> str:
    words = ["busdata", "ingest", dataset.root, "--name", dataset.name, "--relocate"]
    if dataset.table:
        words += ["--table", dataset.table]
    return shlex.join([*words, "-m", str(store.root)])


def _follow(dataset: Dataset, samples: pd.DataFrame, before: Path, now: Path) -> Location:
    """Find the dataset of a workspace that went from `before` to `now`, alone or with its data."""
    root = _moved_along(dataset.root, before, now)
    table = dataset.table and _moved_along(dataset.table, before, now)
    if root == dataset.root:
        return _follow_table(dataset, table)
    _, same = _compare(root, samples)
    if same >= 0.5:
        project = os.path.commonpath([dataset.root, before])
        if dataset.table and Path(dataset.table).is_relative_to(project):
            return Location(replace(dataset, root=root, table=table))
        return _follow_table(replace(dataset, root=root), table)
    copy = _changed_copy(dataset, samples, root) if Tree.exists(dataset.root) else None
    if copy is None:
        return _follow_table(dataset, table)
    return Location(dataset, replace(dataset, root=copy, table=table if _is_file(table) else dataset.table))


def _changed_copy(dataset: Dataset, samples: pd.DataFrame, root: str) -> str | None:
    """Find what may be a copy that was due at `root`: there with other content or paths, or beside it, renamed."""
    if Tree.exists(root):
        return root if _resembles(root, dataset, samples) else None
    with suppress(OSError):
        for sibling in map(str, sorted(map(_real, Path(root).parent.iterdir()))):
            if sibling != dataset.root and Path(sibling).is_dir() and _compare(sibling, samples)[1] >= 0.5:
                return sibling
    return None


def _follow_table(dataset: Dataset, table: str | None) -> Location:
    """Find a table that did not travel with the data. It has only its own content to vouch for it."""
    if table == dataset.table or not (_is_file(table) and _is_file(dataset.table)):
        return Location(dataset)
    if filecmp.cmp(str(dataset.table), str(table), shallow=False):
        return Location(replace(dataset, table=table))
    return Location(dataset, replace(dataset, table=table))


def _look_beside(dataset: Dataset, samples: pd.DataFrame, workspace: Path) -> Location:
    """Look for a copy beside a workspace of release 0.1, which does not know where it was. Any is asked about."""
    if not Tree.exists(dataset.root):
        return Location(dataset)
    roots = list(_same_endings(dataset.root, workspace.parent))
    if Path(dataset.root).is_dir():
        roots.append(str(workspace.parent))  # the workspace may lie in the dataset
    copy = dataset
    for root in roots:
        if root == dataset.root:
            break
        if _resembles(root, dataset, samples):
            copy = replace(copy, root=root)
            break
    if dataset.table:
        copy = replace(copy, table=next(_same_endings(dataset.table, workspace.parent), dataset.table))
    return Location(dataset, None if copy == dataset else copy)


def _same_endings(path: str, folder: Path) -> Iterator[str]:
    """What exists in `folder` under the last parts of `path`, the most parts first."""
    parts = Path(path).parts
    for start in range(1, len(parts)):
        candidate = _real(folder.joinpath(*parts[start:]))
        if Tree.exists(candidate):
            yield str(candidate)


def _moved_along(path: str, before: Path, now: Path) -> str:
    """Where `path` would be had it moved with the workspace."""
    try:
        return str(_real(now / os.path.relpath(path, before)))
    except ValueError:  # it is on another drive
        return path


def _resembles(root: str, dataset: Dataset, samples: pd.DataFrame) -> bool:
    """Whether `root` has any of the dataset's paths, or any of its files under another path."""
    present, _ = _compare(root, samples)
    if present or Path(dataset.root).is_relative_to(root):
        return bool(present)
    probes = dict(_probes(samples))
    original = Tree(Path(dataset.root), ())
    sizes = set()
    for path in probes:
        with suppress(OSError, BusdataError):
            sizes.add(original.size(path))
    with suppress(BusdataError):
        tree = Tree.scan(root)
        for name in tree.files:
            with suppress(OSError, BusdataError):
                if tree.size(name) in sizes and content_hash(tree, name) in probes.values():
                    return True
    return False


def _probes(samples: pd.DataFrame) -> list[tuple[str, str]]:
    """The paths and hashes of a few evenly spaced files."""
    files = samples[["path", "file_hash"]].dropna().drop_duplicates()
    return list(files.iloc[:: len(files) // PROBES + 1].itertuples(index=False, name=None))


def _compare(root: str, samples: pd.DataFrame) -> tuple[float, float]:
    """The share of the dataset's files that are under `root` by name, and that are there with the same content."""
    probes = _probes(samples)
    tree = Tree(Path(root), ())
    present = same = 0
    for path, file_hash in probes:
        with suppress(OSError, BusdataError):
            if content_hash(tree, path) == file_hash:
                same += 1
            present += 1
    return present / max(len(probes), 1), same / max(len(probes), 1)


def _is_file(path: str | None) -> bool:
    return path is not None and os.path.isfile(path)  # noqa: PTH113, as pathlib raises on a closed folder


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
