"""Why a split or a prior is stale, in the words that `status` and the report share."""

import pandas as pd

from busdata.priors.record import Prior
from busdata.priors.stored import staleness
from busdata.splits.staleness import changes, withdrawn
from busdata.store.folder import Store
from busdata.store.schemas import SPLIT
from busdata.wording import counted


def split_staleness(split: pd.DataFrame, samples: pd.DataFrame, unwanted: set[str]) -> str | None:
    gone, changed = changes(split, samples)
    if stale := gone + changed:
        return (
            f"Since it was made, {counted(len(stale), 'sample')} changed or went, such as {min(stale)}. "
            "Restore the files, or make a new split."
        )
    return _withdrawal(split, unwanted)


def prior_staleness(workspace: Store, prior: Prior, samples: pd.DataFrame, unwanted: set[str]) -> str | None:
    return staleness(workspace, prior, samples) or _withdrawal(workspace.read(SPLIT, prior.split).rows, unwanted)


def _withdrawal(split: pd.DataFrame, unwanted: set[str]) -> str | None:
    if held := withdrawn(split, unwanted):
        return (
            f"The split holds {counted(len(held), 'sample')} that you have excluded, such as {held[0]}. "
            "Make a new split, or undo the decision."
        )
    return None
