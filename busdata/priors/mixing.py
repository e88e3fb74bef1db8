"""Lesions of different organs, or of volumes and 2D scans, do not lie in one frame."""

import pandas as pd

from busdata.duplicates.groups import unit_ids
from busdata.errors import BusdataError
from busdata.names import is_volume
from busdata.sources import VOLUME_SOURCES


def refuse_mixture(marked: pd.DataFrame, sources: dict[str, str]) -> None:
    """`marked` are the rows that would be counted, and `sources` is by dataset. An unknown organ fits any."""
    sliced = marked["dataset"].map(sources).isin(VOLUME_SOURCES) | marked["spacing_slice_mm"].notna()
    volume = (unit_ids(marked) != marked["sample_id"]) & (sliced | marked["path"].map(is_volume).astype(bool))
    for kinds in (marked["organ"], volume.map({True: "volumes", False: "2D scans"})):
        datasets = marked["dataset"].groupby(kinds).unique()
        if len(datasets) > 1:
            mixed = " with ".join(f"{kind} ({', '.join(sorted(names))})" for kind, names in datasets.items())
            raise BusdataError(f"This prior would mix {mixed}. Choose the datasets to count with --dataset.")
