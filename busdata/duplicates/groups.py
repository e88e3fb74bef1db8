"""Join samples into groups by their pairs and ids."""

import numpy as np
import pandas as pd

from busdata.arrays import Integers
from busdata.graph import components

REDUNDANT_KINDS = ("identical", "copy")


def find_groups(samples: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """Groups are numbered from zero in the order of their first samples."""
    paired = _edges(samples, pairs)
    bound = np.hstack([paired, _same_id(samples["patient_id"]), _same_id(samples["series_id"])])
    groups = {"duplicate_group": components(len(samples), *paired), "split_group": components(len(samples), *bound)}
    return pd.DataFrame({"sample_id": samples["sample_id"].to_numpy(), **groups})


def copy_sets(samples: pd.DataFrame, pairs: pd.DataFrame) -> Integers:
    """A number for each sample, shared by all copies of one frame."""
    return components(len(samples), *_edges(samples, pairs[pairs["kind"].isin(REDUNDANT_KINDS)]))


def count_redundant(samples: pd.DataFrame, pairs: pd.DataFrame) -> int:
    """The samples that could go while one copy of every frame stays."""
    return len(samples) - len(np.unique(copy_sets(samples, pairs)))


def _edges(samples: pd.DataFrame, pairs: pd.DataFrame) -> Integers:
    index = pd.Index(samples["sample_id"])
    return np.array([index.get_indexer(pd.Index(pairs[end])) for end in "ab"])


def _same_id(ids: "pd.Series[str]") -> Integers:
    known = np.flatnonzero(ids.notna())
    codes = pd.factorize(ids.iloc[known])[0]
    return np.array([known, known[np.unique(codes, return_index=True)[1]][codes]])
