"""From what the user calls a split, be it a name, files or folders, to rounds over the workspace's samples."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from os import fspath
from pathlib import Path

import pandas as pd

from busdata.arguments import StrPath
from busdata.errors import BusdataError
from busdata.ingestion.samples import Reading
from busdata.ingestion.stored import Arrival, StoredDatasets, locate, samples_of
from busdata.sources.tree import Tree
from busdata.splits.external.copies import find_originals
from busdata.splits.external.entries import Entry, Name
from busdata.splits.external.folders import images_in
from busdata.splits.external.index import Index, SampleIds
from busdata.splits.external.matching import match_names
from busdata.splits.external.reading import Listing, read_listing
from busdata.splits.split import OFFICIAL
from busdata.store.cache import Cache
from busdata.store.folder import Store
from busdata.store.schemas import SPLIT


def find_split(store: Store, given: Sequence[StrPath], datasets: Sequence[str] = ()) -> str | Listing:
    """The name, if it is `official` or that of a split of ours; and otherwise what the files or folders list."""
    ours = store.names(SPLIT)
    if given == [OFFICIAL] and OFFICIAL in ours:
        raise BusdataError(
            f"'official' is the publishers' splits, and one of yours too. Rename {store.path(SPLIT, OFFICIAL)}."
        )
    if len(given) == 1 and given[0] in ours and datasets:
        raise BusdataError(f"The split {given[0]} names its samples exactly, and is checked whole. Omit --dataset.")
    if len(given) == 1 and given[0] in (OFFICIAL, *ours):
        store.require_datasets()
        return fspath(given[0])
    missing = [fspath(path) for path in given if not fspath(path) or not Path(path).expanduser().exists()]
    if missing or not given:
        if len(given) == 1 and Path(missing[0]).stem == missing[0]:
            store.require_datasets()
        choice = f"Choose from {', '.join([*ours, OFFICIAL])}" if ours else "Make one with busdata split"
        raise BusdataError(
            f"There is no split named {''.join(missing[:1])} in {store.root}, and no such file or folder. "
            f"{choice}, or give a path."
        )
    listing = read_listing([Path(path) for path in given])
    if not listing.folders:
        store.require_datasets()
    return replace(listing, title=" ".join(fspath(path) for path in given))


def ingest_folders(listing: Listing, datasets: StoredDatasets, store: Store) -> tuple[list[Reading], set[Path]]:
    """Ingest the split's folders that the workspace does not know, unless they only copy its samples.

    Returns the new datasets, and every file that is known to be a mask.
    """
    known = list(datasets.readings().values())
    index = _index(store, known)
    visitors = _visitors(datasets, listing, index, _masks(known))
    seen = [reading for _, reading in visitors]
    only_copies = all(_adds_nothing(reading.samples.rows, index.samples) for reading in seen) and (
        not seen or all(index.holds(entry.name.path) or index.is_outside(entry.name) for entry in listing.entries)
    )
    new = [] if only_copies else datasets.store([arrival for arrival, _ in visitors])
    return new, _masks([*known, *seen])


def match_listing(
    listing: Listing, readings: Sequence[Reading], masks: set[Path], store: Store, cache: Cache
) -> tuple[list[Entry], dict[Name, SampleIds], dict[Path, SampleIds]]:
    """The entries that are no masks, the samples of each name, and those of the files that are copies."""
    index = _index(store, readings)
    entries = _without_masks(listing.entries, index, masks)
    names = {entry.name for entry in entries if index.is_outside(entry.name) or _is_lost(entry, index)}
    copies = find_originals({name.path for name in names}, index.samples, cache)
    matches = match_names(entries, index, {name: copies.get(name.path) for name in names})
    return entries, matches, copies


def _index(store: Store, readings: Sequence[Reading]) -> Index:
    return Index(samples_of(readings), [reading.dataset for reading in readings], lambda: store.key)


def _visitors(
    datasets: StoredDatasets, listing: Listing, index: Index, masks: set[Path]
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
            visitors.append(_visit(datasets, tree, due, taken, cohort))
            taken.add(visitors[-1][0].dataset.name.casefold())
    return visitors


def _visit(
    datasets: StoredDatasets, tree: Tree, due: set[Path], taken: set[str], cohort: str | None
) -> tuple[Arrival, Reading]:
    """As the published dataset that the folder is, for its patient ids, unless that would leave images out."""

    def read(source: str | None) -> tuple[Arrival, Reading]:
        (arrival,) = locate(tree.root, source=source, cohort=cohort)
        names = (arrival.dataset.name + f"-{number}" * (number > 1) for number in count(1))
        dataset = replace(arrival.dataset, name=next(name for name in names if name.casefold() not in taken))
        return replace(arrival, dataset=dataset), datasets.read(dataset, arrival.tree)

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
