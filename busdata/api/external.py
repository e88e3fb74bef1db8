"""Somebody's files or folders as rounds over the workspace's samples."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

import pandas as pd

from busdata.api.certified import require_known
from busdata.api.ingest import Arrival, admit, locate, refresh, samples_of
from busdata.errors import BusdataError
from busdata.ingestion.samples import Reading, read_dataset
from busdata.sources.tree import Tree
from busdata.splits.external.copies import find_originals
from busdata.splits.external.entries import Entry, Name
from busdata.splits.external.folders import images_in
from busdata.splits.external.index import Index, Match
from busdata.splits.external.matching import match_names
from busdata.splits.external.reading import Listing
from busdata.splits.external.rounds import Round, listed_rounds
from busdata.store.cache import Cache
from busdata.store.folder import Store
from busdata.store.schemas import SAMPLES


@dataclass(frozen=True)
class Subject:
    """A split that is ready to be judged."""

    readings: list[Reading]
    rounds: list[Round]
    entries: list[Entry] = field(default_factory=list)
    matches: dict[Name, Match] = field(default_factory=dict)
    copies: dict[Path, Match] = field(default_factory=dict)  # the files that stand for samples with their pixels
    ingested: tuple[str, ...] = ()


def take_listing(workspace: Store, cache: Cache, listing: Listing, datasets: Sequence[str]) -> Subject:
    """Folders that the workspace does not know are ingested, unless they only copy its samples."""
    known = refresh(workspace, cache) if workspace.names(SAMPLES) else []
    index = _index(workspace, known)
    visitors = _visitors(workspace, cache, listing, index, _masks(known))
    seen = [reading for _, reading in visitors]
    only_copies = all(_adds_nothing(reading.samples.rows, index.samples) for reading in seen) and (
        not seen or all(index.holds(entry.name.path) or index.is_outside(entry.name) for entry in listing.entries)
    )
    new = [] if only_copies else admit(workspace, cache, [arrival for arrival, _ in visitors])
    readings = sorted([*known, *new], key=lambda reading: reading.dataset.name)
    chosen = require_known(workspace, datasets)
    index = _index(workspace, [reading for reading in readings if reading.dataset.name in chosen])
    entries = _without_masks(listing.entries, index, _masks([*known, *seen]))
    names = {entry.name for entry in entries if index.is_outside(entry.name) or _is_lost(entry, index)}
    copies = find_originals({name.path for name in names}, index.samples, cache)
    matches = match_names(entries, index, {name: copies.get(name.path) for name in names})
    ingested = tuple(reading.dataset.name for reading in new)
    return Subject(readings, listed_rounds(entries, matches), entries, matches, copies, ingested)


def _index(workspace: Store, readings: Sequence[Reading]) -> Index:
    return Index(samples_of(readings), [reading.dataset for reading in readings], lambda: workspace.key)


def _visitors(
    workspace: Store, cache: Cache, listing: Listing, index: Index, masks: set[Path]
) -> list[tuple[Arrival, Reading]]:
    """The split's folders that hold unknown images, read but not stored. Several share their patients."""
    placed = {entry.name.path for entry in listing.entries if entry.seems == "image"} - masks
    taken, roots = {one.name.casefold() for one in index.datasets}, {Path(one.root) for one in index.datasets}
    cohort = f"{listing.folders[0].root.parent.name} folders".replace(":", "-") if len(listing.folders) > 1 else None
    visitors = []
    for tree in listing.folders:
        images = set(map(tree.path, images_in(tree)))
        due = {path for path in images & placed if not index.holds(path)}
        if tree.root not in roots and (due or not any(map(index.holds, images))):
            visitors.append(_visit(workspace, cache, tree, due, taken, cohort))
            taken.add(visitors[-1][0].dataset.name.casefold())
    return visitors


def _visit(
    workspace: Store, cache: Cache, tree: Tree, due: set[Path], taken: set[str], cohort: str | None
) -> tuple[Arrival, Reading]:
    """As the published dataset that the folder is, for its patient ids, unless that would leave images out."""

    def read(source: str | None) -> tuple[Arrival, Reading]:
        (arrival,) = locate(tree.root, source=source, cohort=cohort)
        names = (arrival.dataset.name + f"-{number}" * (number > 1) for number in count(1))
        dataset = replace(arrival.dataset, name=next(name for name in names if name.casefold() not in taken))
        return replace(arrival, dataset=dataset), read_dataset(dataset, arrival.tree, cache, lambda: workspace.key)

    with suppress(BusdataError):
        arrival, reading = read(None)
        if due <= {*map(reading.tree.path, reading.samples.rows["path"]), *_masks([reading])}:
            return arrival, reading
    return read("folder")


def _adds_nothing(visitor: pd.DataFrame, samples: pd.DataFrame) -> bool:
    """Whether all its frames are known, and so is every link that its patients and series make between them."""
    visitor = visitor[~visitor["blank"].fillna(False)]
    known = samples.dropna(subset="pixel_hash").drop_duplicates("pixel_hash").set_index("pixel_hash")
    if known.empty or not visitor["pixel_hash"].isin(known.index).all():
        return False
    owners = visitor["pixel_hash"].map(known["patient_id"].fillna(known["series_id"]).fillna(known["sample_id"]))
    ids = (visitor["patient_id"], visitor["series_id"], visitor["links"].explode())
    return not any((owners.loc[one.index].groupby(one.to_numpy()).nunique() > 1).any() for one in ids)


def _masks(readings: Sequence[Reading]) -> set[Path]:
    return {one.tree.path(name) for one in readings for names in one.samples.rows["mask_paths"] for name in names}


def _without_masks(entries: list[Entry], index: Index, masks: set[Path]) -> list[Entry]:
    """What ingestion made of a file outranks its name."""
    return [
        entry
        for entry in entries
        if not entry.seems or index.holds(entry.name.path) or (entry.seems == "image" and entry.name.path not in masks)
    ]


def _is_lost(entry: Entry, index: Index) -> bool:
    """A file that was found in a folder is never matched by its name, even where it lies in a zip file."""
    return entry.seems is not None and not index.holds(entry.name.path)
