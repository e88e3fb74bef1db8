"""Which rows of a split train and which validate, and the digest by which a prior knows its own."""

import pandas as pd
import pyarrow as pa

from busdata.priors.record import Prior
from busdata.store.digests import table_digest
from busdata.store.schemas import SAMPLES

IDENTITY = pa.schema(
    (name, SAMPLES.columns[name])
    for name in ("sample_id", "series_id", "frame_index", "pixel_hash", "supervision", "mask_hash", "boxes")
)


def folds_of(rows: pd.DataFrame) -> list[int]:
    return sorted(rows["fold"].dropna().unique().tolist())


def parts_of(rows: pd.DataFrame, fold: int | None) -> dict[str, pd.DataFrame]:
    """The train, val and test rows. Those of `fold` validate, and a training row without a fold always trains."""
    part = rows["part"] if fold is None else rows["part"].mask(rows["fold"].isin([fold]), "val")
    return {name: rows[part == name] for name in ("train", "val", "test")}


def rows_digest(rows: pd.DataFrame) -> str:
    """Of the samples' names, pixels and annotations, in any order."""
    return table_digest(pa.Table.from_pandas(rows, IDENTITY, preserve_index=False).sort_by("sample_id"))


def changed_parts(prior: Prior, split: pd.DataFrame, samples: pd.DataFrame) -> list[str]:
    """The parts from which `prior` was made or measured, and whose rows are now others."""
    chosen = samples[samples["dataset"].isin(prior.datasets)] if prior.datasets else samples
    rows = chosen[IDENTITY.names].merge(split[["sample_id", "part", "fold"]], on="sample_id")
    parts = parts_of(rows, prior.fold)
    return [part for part, digest in prior.inputs.items() if rows_digest(parts[part]) != digest]
