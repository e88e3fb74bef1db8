"""Join samples into groups by their pairs and ids."""

import numpy as np
import pandas as pd

from busdata.arrays import Integers
from busdata.graph import components

REDUNDANT_KINDS = ("identical", "copy")


def find_groups(samples: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """Groups are numbered from zero in the order of their first samples."""
    samples = samples.reset_index(drop=True)
    paired = _edges(samples, pairs)
    bound = np.hstack(
        [paired, *(_same_id(ids) for ids in (samples["patient_id"], samples["series_id"], samples["links"].explode()))]
    )
    groups = {"duplicate_group": components(len(samples), *paired), "split_group": components(len(samples), *bound)}
    return pd.DataFrame({"sample_id": samples["sample_id"].to_numpy(), **groups})


def lacks_patient(samples: pd.DataFrame) -> "pd.Series[bool]":
    """Where the patient is unknown, so that a split is free of detected duplicates only."""
    return samples["patient_id"].isna()


def unit_ids(samples: pd.DataFrame) -> "pd.Series[str]":
    """What each sample is a frame of: its video or volume, named within its dataset, or else the still itself."""
    in_series = samples["series_id"].notna() & samples["frame_index"].notna()
    series = samples["dataset"] + "/" + samples["series_id"].str.replace(r"^[^:]*:", "", regex=True)
    return series.where(in_series, samples["sample_id"])


def linked_units(samples: pd.DataFrame, pairs: pd.DataFrame) -> Integers:
    """A number for each sample, shared by the stills and whole series that pairs join."""
    whole = _same_id(unit_ids(samples).reset_index(drop=True))
    return components(len(samples), *np.hstack([_edges(samples, pairs), whole]))


def copy_sets(samples: pd.DataFrame, pairs: pd.DataFrame) -> Integers:
    """A number for each sample, shared by all that a chain of copies joins. The ends of one may share nothing."""
    return components(len(samples), *_edges(samples, pairs[pairs["kind"].isin(REDUNDANT_KINDS)]))


def _edges(samples: pd.DataFrame, pairs: pd.DataFrame) -> Integers:
    index = pd.Index(samples["sample_id"])
    return np.array([index.get_indexer(pd.Index(pairs[end])) for end in "ab"])


def _same_id(ids: "pd.Series[str]") -> Integers:
    """Edges between the rows, named by the index of `ids`, that have an id in common."""
    ids = ids.dropna()
    known, codes = ids.index.to_numpy(), pd.factorize(ids)[0]
    return np.array([known, known[np.unique(codes, return_index=True)[1]][codes]])
