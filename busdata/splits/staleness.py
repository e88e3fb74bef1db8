"""Whether the samples of a split are still what they were when it was made."""

import pandas as pd

from busdata.store.digests import digest

IDENTITY = ["pixel_hash", "mask_hash", "supervision", "label", "patient_id", "series_id"]


def sample_hashes(samples: pd.DataFrame) -> list[str]:
    """A short digest of each sample's pixels, annotations and ids."""
    rows = samples[IDENTITY].fillna("").to_numpy().tolist()
    boxes = [str([] if listed is None else [box.tolist() for box in listed]) for listed in samples["boxes"]]
    return [digest("\0".join([*row, drawn]).encode())[:16] for row, drawn in zip(rows, boxes, strict=True)]


def changes(split: pd.DataFrame, samples: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The samples in the split's parts that are gone, and those that have changed."""
    now = dict(zip(samples["sample_id"].tolist(), sample_hashes(samples), strict=True))
    then = split.loc[split["part"] != "excluded", ["sample_id", "sample_hash"]].to_numpy().tolist()
    gone = [sample for sample, _ in then if sample not in now]
    return gone, [sample for sample, before in then if now.get(sample, before) != before]
