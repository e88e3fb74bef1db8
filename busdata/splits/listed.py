"""The links that a split's own table gave, which bind that split and every one made from it.

They are a number in `listed_group`, shared by the samples that the table's patients and series join. No id is kept.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from busdata.graph import components
from busdata.splits.assignment import Draft, codes


def listed_groups(sample_ids: "pd.Series[str]", links: list[tuple[str, str]]) -> "pd.Series[int]":
    """`links` are a sample and an id that the table gives it. Groups are numbered as they appear in `sample_ids`."""
    table = pd.DataFrame(links, columns=["sample_id", "id"])
    rows = pd.Index(sample_ids).get_indexer(pd.Index(table["sample_id"]))
    ids, rows = codes(table["id"])[rows >= 0], rows[rows >= 0]
    group = components(len(sample_ids) + len(table), rows, len(sample_ids) + ids)[: len(sample_ids)]
    return pd.Series(codes(group), sample_ids.index, "Int64").where(sample_ids.isin(table["sample_id"]))


def bound(draft: Draft, listed_group: "pd.Series[int]") -> Draft:
    """The draft with its groups joined wherever a listed group spans them."""
    known, count = listed_group.notna().to_numpy(), len(draft.group)
    joined = components(count + int(np.sum(known)), draft.group[known], count + codes(listed_group[known]))
    samples = draft.samples.assign(listed_group=listed_group.array)
    return replace(draft, samples=samples, group=codes(joined[draft.group]))
