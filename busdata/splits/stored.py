"""A split as it is stored: with what tells that it is stale, and what rebuilds it on another copy of the data."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from busdata.splits.staleness import annotation_hashes, sample_hashes
from busdata.store.digests import digest
from busdata.store.schemas import SPLIT
from busdata.store.tables import Table


def split_table(
    rows: pd.DataFrame, samples: pd.DataFrame, inputs: Mapping[str, str], parameters: Mapping[str, Any]
) -> Table:
    """`rows` have a `sample_id`, `part`, `fold` and `reason`. This adds their hashes and the split's fingerprint."""
    rows = rows[["sample_id", "part", "fold", "reason"]].reset_index(drop=True)
    samples = samples.reset_index(drop=True)
    if not samples["sample_id"].equals(rows["sample_id"]):
        samples = rows[["sample_id"]].merge(samples, how="left")
    rows = rows.assign(
        sample_hash=sample_hashes(samples), pixel_hash=samples["pixel_hash"], annotation_hash=annotation_hashes(samples)
    )
    rows["listed_group"] = samples.reindex(columns=["listed_group"])["listed_group"].astype("Int64")
    return Table.of(SPLIT, rows, inputs, {**parameters, "fingerprint": fingerprint(rows)})


def fingerprint(rows: pd.DataFrame) -> str:
    """Of which pixels are in which part and fold. Names, ids, annotations and excluded samples do not change it."""
    placed = rows.loc[rows["part"] != "excluded", ["pixel_hash", "part", "fold"]]
    lines = (
        placed["pixel_hash"].fillna("") + "," + placed["part"] + "," + placed["fold"].astype("str").fillna("") + "\n"
    )
    return digest("".join(lines.sort_values().tolist()).encode())[:16]
