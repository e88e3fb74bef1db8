"""From what the user calls a split, be it a name, files or folders, to rounds over the workspace's samples."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import fspath
from pathlib import Path

import pandas as pd

from busdata.arguments import StrPath
from busdata.errors import BusdataError
from busdata.ingestion.samples import Reading
from busdata.names import basename, is_picture
from busdata.splits.doubts import Command
from busdata.splits.external.contents import find_scanless
from busdata.splits.external.copies import find_originals
from busdata.splits.external.entries import Entry, Name, Sheet
from busdata.splits.external.further import FurtherImages, find_further_images
from busdata.splits.external.ids import MatchedTable, bind, with_listed_ids
from busdata.splits.external.index import Index, SampleIds
from busdata.splits.external.matching import match_names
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
