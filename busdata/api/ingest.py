"""Bring datasets into a workspace, and keep their tables true to their files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from busdata.api.arguments import Paths, StrPath, as_paths
from busdata.checks.samples import check_samples
from busdata.duplicates.groups import lacks_patient, unit_ids
from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.ingestion.dataset import Dataset
from busdata.ingestion.samples import Reading, read_dataset
from busdata.parallel import on_cluster
from busdata.sources import recognise
from busdata.sources.tree import Tree
from busdata.store.atomic import remove
from busdata.store.cache import Cache
from busdata.store.folder import Store
from busdata.store.schemas import OFFICIAL, SAMPLES
from busdata.store.tables import DamagedTable, Table


@dataclass(frozen=True)
class DatasetSummary:
    name: str
    source: str
    root: str
    samples: int
    series: int  # videos and volumes
    labels: dict[str, int]  # counting a series once
    masks: int  # samples with a mask
    boxes: int  # samples with boxes alone
    patients: int
    without_patient: int  # samples; a split is free of only their detected duplicates

    @classmethod
    def of(cls, samples: Table) -> "DatasetSummary":
        dataset, rows = Dataset.of(samples.parameters), samples.rows
        units = unit_ids(rows)
        return cls(
            dataset.name,
            dataset.source,
            dataset.root,
            samples=len(rows),
            series=units[units != rows["sample_id"]].nunique(),
            labels=tally(rows["label"].groupby(units).first()),
            masks=int((rows["supervision"] == "mask").sum()),
            boxes=int((rows["supervision"] == "box").sum()),
            patients=rows["patient_id"].nunique(),
            without_patient=int(lacks_patient(rows).sum()),
        )


@dataclass(frozen=True)
class Ingest:
    datasets: tuple[DatasetSummary, ...]
    findings: tuple[Finding, ...]
    samples: pd.DataFrame


def ingest(
    paths: Paths,
    *,
    manifests: StrPath = "manifests",
    source: str | None = None,
    name: str | None = None,
    table: StrPath | None = None,
    cohort: str | None = None,
    organ: str | None = None,
    axes: str | None = None,
    segment: str | None = None,
    lesion_free: bool | None = None,
    keep_columns: bool | None = None,
    relocate: bool = False,
    new_key: bool = False,
    scheduler: str | None = None,
) -> Ingest:
    """Read the dataset at each path into `samples/NAME.parquet`, beside those that the workspace already has.

    `table` gives patients and labels. Datasets with one `cohort` share their patient ids. `organ` is what they show.
    `axes` names a volume's axes, and `segment` the lesion among several. `lesion_free` says that images without a mask
    show no lesion. `keep_columns` keeps all of a hospital's table. `relocate` points a known dataset at its new folder.
    A known dataset keeps the options that are not given again. `scheduler` is the address of a Dask cluster.
    `new_key` makes a new secret.key where the old one is lost, which gives hospital patients new ids.
    """
    workspace = Store(Path(manifests))
    arrivals = locate(
        paths,
        source=source,
        name=name,
        table=None if table is None else str(Path(table).resolve()),
        cohort=cohort,
        organ=organ and organ.strip().lower(),
        axes=axes,
        segment=segment,
        lesion_free=lesion_free,
        keep_columns=keep_columns,
    )
    if not arrivals:
        raise BusdataError("There is nothing to ingest. Give the path of a folder of images.")
    if new_key:
        with workspace.locked():
            workspace.renew_key()
    with on_cluster(scheduler):
        readings = workspace.with_cache(lambda cache: admit(workspace, cache, arrivals, relocate))
    findings = tuple(finding for reading in readings for finding in findings_of(reading))
    summaries = tuple(DatasetSummary.of(reading.samples) for reading in readings)
    return Ingest(summaries, findings, samples_of(readings))


@dataclass(frozen=True)
class Arrival:
    """A dataset as it was recognised, and the fields of it that the user gave outright."""

    dataset: Dataset
    tree: Tree
    said: dict[str, Any]


def locate(paths: Paths, **options: Any) -> list[Arrival]:
    """Recognise each path, before anything is written. The options are fields of Dataset."""
    said = {option: value for option, value in options.items() if value is not None}
    given = [Path(path) for path in as_paths(paths)]
    if len(given) > 1 and said.keys() & {"name", "table"}:
        raise BusdataError(f"--name and --table describe one dataset, not {len(given)}. Ingest the paths one by one.")
    for option in said.keys() & {"name", "cohort", "organ"}:
        if not said[option].strip() or set(said[option]) & set("/:"):
            raise BusdataError(
                f"--{option} '{said[option]}' is empty or holds / or :, which divide ids. Choose another."
            )
    if "axes" in said:
        from busdata.media.stack import parse_axes

        parse_axes(said["axes"])
    arrivals = []
    for path in given:
        source, tree = recognise(Tree.scan(path), said.get("source"), said.get("table"))
        name = source.card.id if source.card.published else tree.name.replace(":", "-")
        arrivals.append(Arrival(replace(Dataset(name, source.card.id, str(tree.root)), **said), tree, said))
    return arrivals


def admit(workspace: Store, cache: Cache, arrivals: Sequence[Arrival], relocate: bool = False) -> list[Reading]:
    """Read all the arrivals, and only then store them."""
    stored = {name: stored_samples(workspace, name) for name in workspace.names(SAMPLES)}
    known = {name: Dataset.of(table.parameters) for name, table in stored.items()}
    readings = {}
    for arrival in arrivals:
        dataset = _settle(arrival, known, relocate)
        workspace.path(SAMPLES, dataset.name)  # refuses an impossible name before the slow part
        reading = read_dataset(dataset, arrival.tree, cache, lambda: workspace.key)
        if relocate:
            _require_same_data(stored[dataset.name], reading)
        known[dataset.name], readings[dataset.name] = dataset, reading
    for reading in readings.values():
        _store(workspace, reading)
    return list(readings.values())


def refresh(workspace: Store, cache: Cache, fresh: Sequence[Reading] = ()) -> list[Reading]:
    """Every dataset as its files are now. Those that are `fresh` have just been read."""
    readings = {reading.dataset.name: reading for reading in fresh}
    for name in set(workspace.require_datasets()) - set(readings):
        stored = stored_samples(workspace, name)
        readings[name] = reread(workspace, Dataset.of(stored.parameters), cache)
        _store(workspace, readings[name], stored)
    return [readings[name] for name in sorted(readings)]


def stored_samples(workspace: Store, name: str) -> Table:
    table = workspace.read(SAMPLES, name)
    if (own := table.parameters["name"]) != name:
        raise DamagedTable(f"{workspace.path(SAMPLES, name)} holds the dataset {own}. Remove it, or rename it back.")
    return table


def reread(workspace: Store, dataset: Dataset, cache: Cache) -> Reading:
    if not Tree.exists(dataset.root):
        raise BusdataError(
            f"The dataset {dataset.name} is no longer at {dataset.root}. If it moved, run busdata ingest NEW_PATH "
            f"--name {dataset.name} --relocate; to drop it, delete its file in the workspace's samples folder."
        )
    return read_dataset(
        dataset, recognise(Tree.scan(dataset.root), dataset.source, dataset.table)[1], cache, lambda: workspace.key
    )


def findings_of(reading: Reading) -> list[Finding]:
    return [*reading.findings, *check_samples(reading.samples.rows, reading.dataset.card)]


def join_samples(tables: Sequence[Table]) -> pd.DataFrame:
    rows = [table.rows for table in tables or [Table.of(SAMPLES, [])]]
    return pd.concat(rows).sort_values("sample_id", ignore_index=True)


def samples_of(readings: Sequence[Reading]) -> pd.DataFrame:
    return join_samples([reading.samples for reading in readings])


def digests_of(readings: Sequence[Reading]) -> dict[str, str]:
    """As the inputs of a table that is made from their samples."""
    return {f"samples/{reading.dataset.name}": reading.samples.digest for reading in readings}


def tally(column: "pd.Series[str]") -> dict[str, int]:
    return {str(value): int(count) for value, count in column.value_counts().sort_index().items()}


def _settle(arrival: Arrival, known: dict[str, Dataset], relocate: bool) -> Dataset:
    """A folder that is already known keeps its name and options; a name is never taken over by other data."""
    new = arrival.dataset
    here = next((old for old in known.values() if old.root == new.root), None)
    if here and "name" in arrival.said and here.name != new.name:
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
    return replace(replace(old, **arrival.said), name=old.name, root=new.root)


def _require_same_data(stored: Table, reading: Reading) -> None:
    before, now = (set(table.rows["file_hash"].dropna()) for table in (stored, reading.samples))
    if 2 * len(before & now) < len(before):
        raise BusdataError(
            f"{reading.dataset.root} holds only {len(before & now):,} of the {len(before):,} files of "
            f"{reading.dataset.name}, so it is other data. Ingest it under another --name, without --relocate."
        )


def _store(workspace: Store, reading: Reading, stored: Table | None = None) -> None:
    name = reading.dataset.name
    if reading.official.arrow.num_rows:
        workspace.write(OFFICIAL, reading.official, name)
    else:
        remove(workspace.path(OFFICIAL, name))
    if stored is None or stored.header != reading.samples.header:
        workspace.write(SAMPLES, reading.samples, name)
