"""Give each name of a split its samples, or refuse the split."""

import shlex
from collections.abc import Mapping, Sequence
from typing import get_args

from busdata.errors import BusdataError
from busdata.splits.external.entries import Entry, Kind, Name
from busdata.splits.external.index import Index, SampleIds

Matches = dict[Name, list[SampleIds]]

_KINDS: tuple[Kind, ...] = get_args(Kind)


def match_names(
    entries: Sequence[Entry], index: Index, outside: Mapping[Name, SampleIds | None]
) -> dict[Name, SampleIds]:
    """`outside` are the files that are no samples, with those that they copy. Only an excluded name may fit none."""
    needed: dict[Name, Entry] = {}
    for entry in entries:
        if entry.place.part != "excluded":
            needed.setdefault(entry.name, entry)
    matches: Matches = {name: [] if found is None else [found] for name, found in outside.items()}
    for kind in (None, *_KINDS):
        names = {entry.name for entry in entries if entry.name.kind == kind} - outside.keys()
        matches |= _of_one_kind(names, kind, index, needed) if names else {}
    failed = [entry for name, entry in needed.items() if len(matches[name]) != 1]
    if failed:
        raise _refusal(failed, matches, outside)
    return {name: found[0] for name, found in matches.items() if len(found) == 1}


def _of_one_kind(names: set[Name], stated: Kind | None, index: Index, needed: Mapping[Name, Entry]) -> Matches:
    """The names are all files, all series or all patients, so that a missing file is never taken for a patient."""
    if stated and any((found := {name: index.find(name, stated) for name in names}).values()):
        return found
    readings = {kind: {name: index.find(name, kind) for name in names} for kind in _KINDS}
    used = sorted(names & needed.keys())
    misses = {kind: sum(not found[name] for name in used) for kind, found in readings.items()}
    best = min(misses, key=misses.__getitem__)
    if not misses["patient"] and (two := [name for name in used if readings[best][name] != readings["patient"][name]]):
        raise BusdataError(
            f"{needed[two[0]].where}: names such as '{two[0].spellings[-1]}' fit both files and patients. "
            "Put them in a table, under the header image or patient."
        )
    return readings[best]


def _refusal(failed: list[Entry], matches: Matches, outside: Mapping[Name, SampleIds | None]) -> BusdataError:
    entry = failed[0]
    if found := matches[entry.name]:
        cause = f"fits {len(found):,} samples, such as {found[0][0]} and {found[1][0]}"
        fix = "Write more of its path, or choose a dataset with --dataset"
    elif entry.seems == "mask":
        cause = "is named like a mask, but holds a scan or cannot be read"
        fix = "Rename it if it is an image, and otherwise repair it or move it away"
    elif entry.seems == "unknown":
        cause = "may hold images, but is not read"
        fix = "Unpack it, give it the extension of its format, or move it away"
    elif entry.name in outside:
        cause = "is a file that is no sample, nor a copy of one"
        fix = "Ingest its folder with busdata ingest, which says why if it leaves the file out"
    else:
        cause, fix = "fits no sample", "Correct or remove the name, or ingest its dataset"
    if entry.sheet and entry.further:
        option = shlex.quote(f"image={entry.sheet.table.columns[entry.sheet.names]}")
        fix += f". If the model does not see that column's files, add --column {option}"
    more = f"; {len(failed):,} names fail in all" * (len(failed) > 1)
    return BusdataError(f"{entry.where}: '{entry.name.spellings[-1]}' {cause}{more}. {fix}.")
