"""From what the user calls a split, be it a name, files or folders, to rounds over the workspace's samples."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from os import fspath
from pathlib import Path

import pandas as pd

from busdata.arguments import StrPath
from busdata.checks.patients import open_questions
from busdata.errors import BusdataError
from busdata.ingestion.samples import Reading
from busdata.ingestion.stored import Arrival, StoredDatasets, locate, samples_of
from busdata.names import bare, basename, is_picture
from busdata.sources.labels import label_of
from busdata.sources.mask_names import folder_role
from busdata.sources.record import PatientRule
from busdata.sources.tree import Tree
from busdata.splits.doubts import Command
from busdata.splits.external.contents import find_scanless
from busdata.splits.external.copies import find_originals
from busdata.splits.external.entries import Entry, Name, Sheet
from busdata.splits.external.folders import images_in
from busdata.splits.external.further import FurtherImages, find_further_images
from busdata.splits.external.ids import MatchedTable, bind, with_listed_ids
from busdata.splits.external.index import Index, SampleIds
from busdata.splits.external.matching import match_names
from busdata.splits.external.part_names import place_of
from busdata.splits.external.reading import Listing, read_listing
from busdata.splits.external.rounds import listed_rounds
from busdata.splits.external.sidecars import match_side_tables
from busdata.splits.split import OFFICIAL, Resolved
from busdata.store.cache import Cache
from busdata.store.folder import Store
from busdata.store.schemas import SPLIT


def find_split(store: Store, given: Sequence[StrPath], datasets: Sequence[str], command: Command) -> str | Listing:
    """The name, if it is `official` or that of a split of ours; and otherwise what the files or folders list."""
    ours = store.names(SPLIT)
    if given == [OFFICIAL] and OFFICIAL in ours:
        raise BusdataError(
            f"'official' is the publishers' splits, and one of yours too. Rename {store.path(SPLIT, OFFICIAL)}."
        )
    if len(given) == 1 and given[0] in ours and datasets:
        raise BusdataError(f"The split {given[0]} names its samples exactly, and is checked whole. Omit --dataset.")
    if len(given) == 1 and given[0] in (OFFICIAL, *ours):
        if command.columns:
            raise BusdataError(f"--column describes somebody's table, and the split {given[0]} has none. Omit it.")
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
    listing = read_listing([Path(path) for path in given], command)
    if not listing.folders:
        store.require_datasets()
    return replace(listing, title=" ".join(fspath(path) for path in given))


def ingest_folders(
    listing: Listing, datasets: StoredDatasets, store: Store, groups: Callable[[], pd.DataFrame]
) -> tuple[list[Reading], set[Path]]:
    """Ingest the split's folders that the workspace does not know, unless they only copy its samples.

    `groups` gives the audit's. Returns the new datasets, and every file that ingestion takes for a mask.
    """
    if not listing.folders:
        return [], set()
    known = list(datasets.readings().values())
    index = Index(known)
    visitors = _visitors(datasets, listing, index, _masks(known))
    seen = [reading for _, reading in visitors]
    masks = _masks([*known, *seen])
    if not seen:
        return [], masks
    are_files = all(index.holds(entry.name.path) or index.is_outside(entry.name) for entry in listing.entries)
    if are_files and _add_nothing(seen, index, groups, store):
        return [], masks
    return datasets.store([arrival for arrival, _ in visitors]), masks


def match_listing(
    listing: Listing, readings: Sequence[Reading], samples: pd.DataFrame, masks: set[Path], cache: Cache
) -> Resolved:
    """Lay a listing on the `samples`. Its names are looked for in the `readings`."""
    index = Index(readings)
    further = find_further_images(listing.entries, index)
    entries = _without_masks([*listing.entries, *further.entries], listing, index, masks, cache)
    names = {entry.name for entry in entries if index.is_outside(entry.name) or _is_lost(entry, index)}
    copies = find_originals({name.path for name in names}, listing.folders, index.samples, cache)
    matches = match_names(entries, index, {name: copies.get(name.path) for name in names})

    beside, notes = match_side_tables(listing.beside, entries, matches, index)
    binding = bind([_own_tables(entries, matches, further), *([table] for table in beside)], index, listing.command)
    for sheet, columns in further.absent.items():
        headers = ", ".join(f"'{sheet.table.columns[column]}'" for column in columns)
        notes.append(f"Not checked: the files under {headers} in {basename(sheet.table.name)}, which are not here.")
    return Resolved(
        rounds=listed_rounds(listing.title, entries, matches),
        samples=with_listed_ids(samples, binding.groups),
        read=tuple(dict.fromkeys([*listing.read, *binding.tables])),
        copies=copies,
        doubts=tuple(binding.doubts),
        notes=tuple(dict.fromkeys([*binding.notes, *notes])),
    )


def _own_tables(
    entries: Sequence[Entry], matches: Mapping[Name, SampleIds], further: FurtherImages
) -> list[MatchedTable]:
    samples: dict[Sheet, dict[tuple[str, ...], set[str]]] = defaultdict(lambda: defaultdict(set))
    for entry in entries:
        if entry.sheet and len(entry.cells) > 1 and matches.get(entry.name):
            samples[entry.sheet][entry.cells].update(matches[entry.name])
    return [
        MatchedTable(sheet.table, sheet.names, rows, further.absent.get(sheet, ()), further.columns.get(sheet, ()))
        for sheet, rows in samples.items()
    ]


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


def _add_nothing(visitors: Sequence[Reading], index: Index, groups: Callable[[], pd.DataFrame], store: Store) -> bool:
    """Whether all their frames are known, and neither their ids nor their doubts would link more than the audit has."""
    copies = samples_of(visitors)
    copies = copies[~copies["blank"].fillna(False)].reset_index(drop=True)
    known = index.samples.dropna(subset="pixel_hash").drop_duplicates("pixel_hash").set_index("pixel_hash")
    if known.empty or not copies["pixel_hash"].isin(known.index).all():
        return False
    originals = copies["pixel_hash"].map(known["sample_id"])
    group = originals.map(groups().set_index("sample_id")["split_group"])
    for ids in (copies["patient_id"], copies["series_id"], copies["links"].explode()):
        if (group.loc[ids.index].groupby(ids.to_numpy()).nunique() > 1).any():
            return False
    if _were_answered(copies["path"], originals, index):
        visitors = [_without_doubts_of_paths(reading) for reading in visitors]
    return not open_questions(visitors, copies, group.to_frame("split_group"), store.root)


def _were_answered(paths: "pd.Series[str]", originals: "pd.Series[str]", index: Index) -> bool:
    """Whether the copies keep their originals' paths, apart from parts, and the user has said what those mean."""
    answered = {dataset.name for dataset in index.datasets if dataset.patterns is not None}
    for path, original in zip(paths, originals, strict=True):
        *folders, name = bare(path).split("/")
        dataset, *known_folders, known_name = bare(original.partition("#")[0]).split("/")
        new = [folder for folder in folders if folder not in known_folders]
        says_more = any(not (place_of([folder]) or folder_role(folder) or label_of(folder)) for folder in new)
        if dataset not in answered or name != known_name or says_more:
            return False
    return True


def _without_doubts_of_paths(reading: Reading) -> Reading:
    """Keep those that an answer about a column or about ids would settle."""
    doubts = [
        doubt
        for doubt in reading.rule.doubts
        if any(choice.options.keys() - {"pattern", "no_patients"} for choice in doubt.choices)
    ]
    return replace(reading, rule=PatientRule(doubts=tuple(doubts)))


def _masks(readings: Sequence[Reading]) -> set[Path]:
    return {one.tree.path(name) for one in readings for names in one.samples.rows["mask_paths"] for name in names}


def _without_masks(entries: list[Entry], listing: Listing, index: Index, masks: set[Path], cache: Cache) -> list[Entry]:
    """Leave out the files that are masks by their content, or hold no image. A name alone never excuses a file."""

    def may_be_mask(entry: Entry) -> bool:
        if entry.further:
            return index.is_outside(entry.name)
        if not entry.seems or index.holds(entry.name.path):
            return False
        return entry.seems != "image" or entry.name.path in masks or not is_picture(entry.name.spellings[-1])

    doubtful = {entry.name for entry in entries if may_be_mask(entry)}
    scanless = find_scanless({name.path for name in doubtful}, listing.folders, cache)
    return [entry for entry in entries if entry.name not in doubtful or entry.name.path not in scanless]


def _is_lost(entry: Entry, index: Index) -> bool:
    """A file that was found in a folder is never matched by its name, even where it lies in a zip file."""
    return entry.seems is not None and not index.holds(entry.name.path)
