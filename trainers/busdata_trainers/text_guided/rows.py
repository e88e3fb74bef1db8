"""Which samples train, and how their numbers compare with the paper's."""

import numpy as np
import pandas as pd

from busdata.errors import BusdataError
from busdata_trainers.data.batches import has_lesion
from busdata_trainers.learner import Facts
from busdata_trainers.text_guided.settings import TextGuidedSettings

PAPER_COUNTS = {  # section 4, by source; it gives the two thyroid sets together
    "bus-bra": 1875,
    "breast": 256,
    "bus-uclm": 683,
    "busi-whu": 927,
    "buid": 232,
    "tn3k+tg3k": 6463,
    "lus": 735,
    "mmotu": 1639,
    "videobus": 25272,
}


def choose_rows(settings: TextGuidedSettings, rows: pd.DataFrame) -> pd.DataFrame:
    """Masks are reduced before boxes are dropped, so that a run with the weak branch and one without share masks."""
    if not settings.supporting:
        rows = rows[rows["organ"].isna() | (rows["organ"] == settings.organ)]
    reduced = _reduced(rows, settings)
    outlined = (rows["part"] == "train") & (rows["supervision"] == "mask") & has_lesion(rows)
    if outlined.any() and reduced[outlined].all():
        raise BusdataError(f"With box_share={settings.box_share}, no training image keeps a lesion's mask. Lower it.")
    rows = rows.assign(supervision=rows["supervision"].mask(reduced, "box"))
    return rows[(rows["supervision"] == "mask") | ((rows["part"] == "train") & settings.weak)]


def _reduced(rows: pd.DataFrame, settings: TextGuidedSettings) -> "pd.Series[bool]":
    """Whole groups in a seeded order, as near to the share as they come, lest a copy's mask stand in for a box."""
    masked = (rows["part"] == "train") & (rows["supervision"] == "mask")
    groups = rows["split_group"]
    members = rows["sample_id"][masked].groupby(groups[masked]).agg(["min", "size"]).sort_values("min")
    sizes = members["size"].iloc[np.random.default_rng(settings.seed).permutation(len(members))]
    return masked & groups.isin(sizes.index[sizes.cumsum() - sizes / 2 < settings.box_share * sizes.sum()])


def paper_counts(rows: pd.DataFrame) -> Facts:
    """For each of the paper's training sets, its count there and the samples that train or validate here."""
    return {
        sources: {"paper": count, "found": int(rows["source"].isin(sources.split("+")).sum())}
        for sources, count in PAPER_COUNTS.items()
    }
