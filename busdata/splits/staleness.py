"""Whether the samples of a split are still what they were when it was made."""

from collections.abc import Collection
from hashlib import sha256

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from busdata.store.schemas import SAMPLES, TEXT

ANNOTATIONS = ("mask_hash", "supervision", "label", "boxes")
IDENTITY = ("pixel_hash", *ANNOTATIONS, "patient_id", "series_id")


def sample_hashes(samples: pd.DataFrame) -> list[str]:
    """A short digest of each sample's pixels, annotations and ids. Ids differ from one workspace to another."""
    return _hashes(samples, IDENTITY)


def annotation_hashes(samples: pd.DataFrame) -> list[str]:
    """A short digest of each sample's mask, boxes and label, which is the same in every workspace."""
    return _hashes(samples, ANNOTATIONS)


def changes(split: pd.DataFrame, samples: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The samples in the split's parts that are gone, and those that have changed."""
    now = dict(zip(samples["sample_id"].tolist(), sample_hashes(samples), strict=True))
    then = split.loc[split["part"] != "excluded", ["sample_id", "sample_hash"]].to_numpy().tolist()
    gone = [sample for sample, _ in then if sample not in now]
    return gone, [sample for sample, before in then if now.get(sample, before) != before]


def unwanted_ids(samples: pd.DataFrame, findings: pd.DataFrame) -> set[str]:
    """Every frame of the files that the user has excluded."""
    files = findings.loc[findings["check"] == "excluded", ["dataset", "path"]]
    return set(samples[["sample_id", "dataset", "path"]].merge(files)["sample_id"])


def withdrawn(split: pd.DataFrame, unwanted: Collection[str]) -> list[str]:
    """The samples in the split's parts that the user has excluded."""
    return split["sample_id"][(split["part"] != "excluded") & split["sample_id"].isin(list(unwanted))].tolist()


def _hashes(samples: pd.DataFrame, names: tuple[str, ...]) -> list[str]:
    fields = [_text(pa.array(samples[name], SAMPLES.columns[name])).fill_null("") for name in names]
    lines = pc.binary_join_element_wise(*fields, "\0").cast(pa.binary())
    return [sha256(line).hexdigest()[:16] for line in lines.to_numpy(zero_copy_only=False)]


def _text(column: pa.Array) -> pa.Array:
    if not pa.types.is_list(column.type):
        return column.cast(TEXT)
    boxes = column.cast(pa.list_(pa.list_(TEXT)))
    return pc.binary_join(pa.ListArray.from_arrays(boxes.offsets, pc.binary_join(boxes.values, ",")), ";")
