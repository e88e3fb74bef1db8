"""The datasets of a workspace: bringing them in, and keeping their tables true to their files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from busdata.arguments import Paths, as_paths
from busdata.errors import BusdataError
from busdata.ingestion.dataset import Dataset
from busdata.ingestion.location import Locations
from busdata.ingestion.samples import Reading, read_dataset
from busdata.sources import recognise
from busdata.sources.tree import Tree
from busdata.store.atomic import remove
from busdata.store.cache import Cache
from busdata.store.folder import Store
from busdata.store.schemas import OFFICIAL, SAMPLES
from busdata.store.tables import DamagedTable, Table


@dataclass(frozen=True)
class IncomingDataset:
    """A dataset as it was recognised, and the fields of it that the user gave outright."""

    dataset: Dataset
    tree: Tree
    stated: dict[str, Any]


def locate(paths: Paths, **options: Any) -> list[IncomingDataset]:
    """Recognise each path, before anything is written. The options are fields of Dataset."""
    stated = {option: value for option, value in options.items() if value is not None}
    given = [Path(path) for path in as_paths(paths)]
    if len(given) > 1 and stated.keys() & {"name", "table"}:
        raise BusdataError(f"--name and --table describe one dataset, not {len(given)}. Ingest the paths one by one.")
    for option in stated.keys() & {"name", "cohort", "organ"}:
        if not stated[option].strip() or set(stated[option]) & set("/:"):
            raise BusdataError(
                f"--{option} '{stated[option]}' is empty or holds / or :, which divide ids. Choose another."
            )
    if "axes" in stated:
        from busdata.media.stack import parse_axes

        parse_axes(stated["axes"])
    datasets = []
    for path in given:
        source, tree = recognise(Tree.scan(path), stated.get("source"), stated.get("table"))
        name = source.card.id if source.card.published else tree.name.replace(":", "-")
        dataset = Dataset(name, source.card.id, str(tree.root)).updated(stated)
        datasets.append(IncomingDataset(dataset, tree, stated))
    return datasets


class StoredDatasets:
    """The datasets of an open workspace. Each is read once, however often it is asked for."""

    def __init__(self, store: Store, cache: Cache) -> None:
        self._store = store
        self._cache = cache
        self._locations = Locations(store)
        self._unread = set(store.names(SAMPLES))
        self._readings: dict[str, Reading] = {}

    def readings(self) -> dict[str, Reading]:
        """Every dataset as its files are now, in the order of their names. Their tables are brought up to date."""
        for name in sorted(self._unread):
            stored = self.table(name)
            self._write(self.reread(stored), stored)
        return dict(sorted(self._readings.items()))

    def store(self, datasets: Sequence[IncomingDataset], relocate: bool = False) -> list[Reading]:
        """Read all the datasets, and only then store them."""
        stored = {name: self.table(name) for name in self._store.names(SAMPLES)}
        locations = {name: self._locations.find(table) for name, table in stored.items()}
        known = {}
        for name, location in locations.items():
            known[name] = location.dataset if relocate else location.certain(self._store)
        readings = {}
        for incoming in datasets:
            dataset = _merge_with_known(incoming, known, relocate)
            if relocate and "table" not in incoming.stated and locations[dataset.name].table_is_in_doubt:
                raise locations[dataset.name].question(self._store)
            self._store.path(SAMPLES, dataset.name)  # refuses an impossible name before the slow part
            reading = self.read(dataset, incoming.tree, stored.get(dataset.name))
            if relocate:
                _require_same_data(stored[dataset.name], reading)
            known[dataset.name] = reading.dataset
            readings[dataset.name] = reading
        for reading in readings.values():
            self._write(reading)
        return list(readings.values())

    def table(self, name: str) -> Table:
        """The dataset's samples as they were last stored."""
        table = self._store.read(SAMPLES, name)
        own = table.parameters["name"]
        if own != name:
            path = self._store.path(SAMPLES, name)
            raise DamagedTable(f"{path} holds the dataset {own}. Remove it, or rename it back.")
        return table

    def reread(self, stored: Table) -> Reading:
        """Read the dataset of a stored table as its files are now. Nothing is stored."""
        dataset = self._locations.find(stored).certain(self._store)
        if not Tree.exists(dataset.root):
            raise BusdataError(
                f"The dataset {dataset.name} is no longer at {dataset.root}. If it moved, run busdata ingest NEW_PATH "
                f"--name {dataset.name} --relocate; to drop it, delete its file in the workspace's samples folder."
            )
        _, tree = recognise(Tree.scan(dataset.root), dataset.source, dataset.table)
        return self.read(dataset, tree, stored)

    def read(self, dataset: Dataset, tree: Tree, stored: Table | None = None) -> Reading:
        """Read any dataset with this workspace's cache and key. Nothing is stored."""
        return read_dataset(dataset, tree, self._cache, lambda: self._store.key, stored, self._is_in_cohort(dataset))

    def _is_in_cohort(self, dataset: Dataset) -> bool:
        """Whether it is a release with patient ids that has a cohort, or that another dataset has named as one."""
        if not dataset.card.patients:
            return False
        others = (self.table(name) for name in self._store.names(SAMPLES) if name != dataset.name)
        return bool(dataset.cohort) or any(table.parameters["cohort"] == dataset.scope for table in others)

    def _write(self, reading: Reading, stored: Table | None = None) -> None:
        name = reading.dataset.name
        if reading.official.arrow.num_rows:
            self._store.write(OFFICIAL, reading.official, name)
        else:
            remove(self._store.path(OFFICIAL, name))
        if stored is None or stored.header != reading.samples.header:
            self._store.write(SAMPLES, reading.samples, name)
        self._locations.remember(reading.dataset)
        self._readings[name] = reading
        self._unread.discard(name)


def join_samples(tables: Sequence[Table]) -> pd.DataFrame:
    """The rows of several datasets' tables as one, in the order of their ids."""
    rows = [table.rows for table in tables or [Table.of(SAMPLES, [])]]
    return pd.concat(rows).sort_values("sample_id", ignore_index=True)


def samples_of(readings: Iterable[Reading]) -> pd.DataFrame:
    return join_samples([reading.samples for reading in readings])


def digests_of(readings: Iterable[Reading]) -> dict[str, str]:
    """The digests of the datasets' samples, as the inputs of a table that is made from them."""
    return {f"samples/{reading.dataset.name}": reading.samples.digest for reading in readings}


def _merge_with_known(incoming: IncomingDataset, known: dict[str, Dataset], relocate: bool) -> Dataset:
    """The dataset to read. A known folder keeps its name and options; a name is never taken over by other data."""
    new = incoming.dataset
    here = next((old for old in known.values() if old.root == new.root), None)
    if here and "name" in incoming.stated and here.name != new.name:
        raise BusdataError(f"{new.root} is already in the workspace as {here.name}. Omit --name, or give that one.")
    old = here or next((old for old in known.values() if old.name.casefold() == new.name.casefold()), None)
    if old is None:
        if relocate:
            raise BusdataError(f"There is no dataset {new.name} to relocate. Give one of these as --name: {[*known]}.")
        return new
    if old.root != new.root and not relocate:
        raise BusdataError(
            f"The name {old.name} is taken by the data in {old.root}. For other data, run busdata ingest with "
            f"--name; if it is the same data and has moved to {new.root}, with --relocate."
        )
    return replace(old.updated(incoming.stated), name=old.name, root=new.root)


def _require_same_data(stored: Table, reading: Reading) -> None:
    before = set(stored.rows["file_hash"].dropna())
    now = set(reading.samples.rows["file_hash"].dropna())
    if 2 * len(before & now) < len(before):
        raise BusdataError(
            f"{reading.dataset.root} holds only {len(before & now):,} of the {len(before):,} files of "
            f"{reading.dataset.name}, so it is other data. Ingest it under another --name, without --relocate."
        )
