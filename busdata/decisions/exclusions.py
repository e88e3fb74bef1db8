"""Excluding an image excludes its copies, unless the user keeps them."""

from collections.abc import Collection, Iterator

import pandas as pd

from busdata.decisions.sheet import FILE_NAME
from busdata.duplicates.copies import Copies
from busdata.duplicates.groups import unit_ids
from busdata.findings import EXCLUDED_COPY, Finding


def excluded_copies(
    samples: pd.DataFrame, copies: Copies, excluded: Collection[str], kept: Collection[str]
) -> Iterator[Finding]:
    """Make an error of each sample that shares most of the smaller one's tissue with an `excluded` one.

    It goes no further: a copy of a copy stays unless it shares as much itself. A series loses only the frames that are
    copies, unless those are most of it.
    """
    originals: dict[int, str] = {}  # by frame
    for sample_id in sorted(excluded):
        for frame in copies.alike(copies.frame_of[sample_id]):
            originals.setdefault(frame, sample_id)
    if not originals:
        return
    rows = samples[~samples["sample_id"].isin([*excluded, *kept]) & samples["blank"].isin([False])]
    rows = rows[["sample_id", "dataset", "path"]].assign(
        unit=unit_ids(rows), original=rows["sample_id"].map(copies.frame_of).map(originals).astype("str")
    )
    is_copy = rows["original"].notna()
    is_mostly_copied = is_copy.groupby(rows["unit"]).transform("mean") > 0.5
    original_of_series = rows.groupby("unit")["original"].transform("first")
    rows = rows.assign(is_copy=is_copy, original=rows["original"].fillna(original_of_series))
    for sample_id, dataset, path, _, original, itself in rows[is_copy | is_mostly_copied].to_numpy().tolist():
        relation = "is a copy of" if itself else "is in a series that mostly repeats excluded frames, such as"
        message = f"{sample_id} {relation} {original}, which is excluded in {FILE_NAME}. To use it, keep it there."
        yield Finding(EXCLUDED_COPY, message, path, sample_id, dataset=dataset)
