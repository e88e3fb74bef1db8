"""A stored split that is fit to train on: the way in for priors, exports and trainers."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from busdata.api.arguments import as_names
from busdata.api.audit import Audit, bring_up_to_date
from busdata.api.ingest import refresh
from busdata.errors import BusdataError, LeakingSplit
from busdata.ingestion.samples import Reading
from busdata.priors.rows import folds_of
from busdata.splits.leaks import find_leaks, linked_groups
from busdata.splits.listed import with_stored_groups
from busdata.splits.staleness import changes, unwanted_ids, withdrawn
from busdata.store.cache import Cache
from busdata.store.folder import Store
from busdata.store.schemas import SPLIT
from busdata.store.tables import Table
from busdata.wording import counted, ranges


@dataclass(frozen=True)
class Certified:
    split: Table
    rows: pd.DataFrame  # the split's samples in the chosen datasets, excluded ones too, with part, fold and reason
    audit: Audit
    readings: dict[str, Reading]  # by dataset

    @property
    def sources(self) -> dict[str, str]:
        return {name: reading.dataset.source for name, reading in self.readings.items()}

    @cached_property
    def groups(self) -> "pd.Series[int]":
        """By the id of every sample in the workspace. What the split's own table linked is joined too."""
        return linked_groups(with_stored_groups(self.audit.samples, self.split.rows), self.audit.pairs)


def require_split(workspace: Store, name: str) -> None:
    workspace.require_datasets()
    if not isinstance(name, str | os.PathLike):
        raise BusdataError(f"A split is given by its name, not as a {type(name).__name__}. Pass its .name.")
    if name not in (names := workspace.names(SPLIT)):
        choice = f"Choose from {', '.join(names)}" if names else "Make one with busdata split"
        if os.path.exists(name):  # noqa: PTH110, as Path.exists raises on a name that is too long
            choice += f", or take that one in with busdata leaks {shlex.quote(os.fspath(name))} --fix NAME"
        raise BusdataError(f"There is no split named {name} in {workspace.root}. {choice}.")


def require_known(workspace: Store, datasets: Sequence[str]) -> list[str]:
    """The chosen datasets, or all of them if none is chosen."""
    known, chosen = workspace.require_datasets(), as_names(datasets)
    if unknown := [name for name in chosen if name not in known]:
        raise BusdataError(f"There is no dataset {unknown[0]} in the workspace. Choose from {', '.join(known)}.")
    return list(chosen) or known


def chosen_folds(split: pd.DataFrame, name: str, chosen: int | None = None) -> Sequence[int | None]:
    """The chosen fold, or all of them; None alone where the split has no folds."""
    folds = folds_of(split)
    if chosen is None:
        return folds or [None]
    if chosen not in folds:
        choice = f"Choose from {ranges(folds)}" if folds else "It has no folds, so leave out --fold"
        raise BusdataError(f"The split {name} has no fold {chosen}. {choice}.")
    return [int(chosen)]


def certify(workspace: Store, cache: Cache, name: str, datasets: Sequence[str] = ()) -> Certified:
    """Bring the default audit up to date, and refuse the split if it is stale or leaks."""
    require_split(workspace, name)
    chosen, split = require_known(workspace, datasets), workspace.read(SPLIT, name)
    readings = refresh(workspace, cache)
    audit = bring_up_to_date(workspace, cache, readings)
    gone, changed = changes(split.rows, audit.samples)
    if stale := gone + changed:
        raise BusdataError(
            f"The split {name} is stale: since it was made, {counted(len(stale), 'sample')} changed or went, "
            f"such as {stale[0]}. Restore the files, or make a new split."
        )
    listed = split.rows[split.rows["sample_id"].isin(audit.samples["sample_id"])]
    if held := withdrawn(listed, unwanted_ids(audit.samples, audit.findings)):
        raise BusdataError(
            f"The split {name} holds {counted(len(held), 'sample')} that you have excluded, such as {held[0]}. "
            "Make a new split, or undo the decision."
        )
    if leaking := find_leaks(with_stored_groups(audit.samples, listed), audit.pairs, listed).leaking:
        raise LeakingSplit(f"The split {name} leaks {counted(leaking, 'image')}. Run busdata leaks {name} to see them.")
    placed = listed[["sample_id", "part", "fold", "reason"]]
    samples = audit.samples.drop(columns=["part", "fold", "reason"], errors="ignore")
    rows = samples[samples["dataset"].isin(chosen)].merge(placed, on="sample_id")
    return Certified(split, rows, audit, {reading.dataset.name: reading for reading in readings})
