"""Which frames are the slices of a volume, and where in it each one lies."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from busdata.duplicates.groups import unit_ids
from busdata.errors import BusdataError
from busdata.ingestion.samples import Reading
from busdata.kinds import KINDS, suffix
from busdata.sources import VOLUME_SOURCES

AS_SLICES = "Export its slices as 2D images with --slices."


def volume_ids(frames: pd.DataFrame, readings: Mapping[str, Reading]) -> "pd.Series[str]":
    """The volume of which each frame is a slice. Null for stills, videos, and series that may be either."""
    files = frames["dataset"] + "/" + frames["path"]
    kinds = frames["path"].map({path: KINDS.get(suffix(path)) for path in frames["path"].unique()})
    swept = frames["dataset"].isin([name for name, one in readings.items() if one.dataset.source in VOLUME_SOURCES])
    spatial = (kinds == "volume") | frames["spacing_slice_mm"].notna() | swept
    in_series = frames["frame_index"].notna() & frames["series_id"].notna()
    # A table may give several files one series id, and a file of several frames is still a volume of its own.
    ids = files.where(files != frames["sample_id"], unit_ids(frames))
    return ids.where(in_series & spatial & (kinds != "video"))


def lay_out(frames: pd.DataFrame) -> pd.DataFrame:
    """Add each slice's `position`, and its volume's number of `slices` and the `step` between their frame indexes.

    Excluded and missing slices keep their places, so that distances stay true.
    """
    slices = frames[frames["volume"].notna()]
    offsets = slices["frame_index"] - slices.groupby("volume")["frame_index"].transform("min")
    steps = offsets.groupby(slices["volume"]).transform(lambda own: np.gcd.reduce(own.to_numpy(int)) or 1)
    positions = offsets // steps
    lengths = positions.groupby(slices["volume"]).transform("max") + 1
    frames = frames.assign(position=positions, slices=lengths, step=steps)
    for volume, own in frames.groupby("volume"):
        _require_stack(str(volume), own)
    return frames


def _require_stack(volume: str, slices: pd.DataFrame) -> None:
    kept, length = slices[slices["omission"].isna()], slices["slices"].iloc[0]
    sizes = [f"{width}×{height}" for width, height in kept[["width", "height"]].drop_duplicates().to_numpy()]
    if len(sizes) > 1:
        raise BusdataError(f"The volume {volume} has slices of {sizes[0]} and of {sizes[1]}. {AS_SLICES}")
    if (twice := kept[kept.duplicated("position", keep=False)].sort_values("position")["path"]).size:
        first, second = twice.iloc[:2]
        raise BusdataError(f"The volume {volume} has {first} and {second} in one place. {AS_SLICES}")
    if length > 2 * len(slices):
        raise BusdataError(f"The volume {volume} has files for {len(slices):,} of {length:,} slices. {AS_SLICES}")
