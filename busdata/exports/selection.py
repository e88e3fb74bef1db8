"""Choose the samples that go into an export, say why each of the others does not, and stack slices into volumes."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from busdata.duplicates.groups import unit_ids
from busdata.errors import BusdataError
from busdata.exports.format import Format
from busdata.findings import BLIND_IN_SERIES, CHECKS
from busdata.ingestion.samples import Reading
from busdata.kinds import KINDS, suffix
from busdata.sources import VOLUME_SOURCES
from busdata.splits.assignment import CONFLICT, COPY, LINKED, MASK_CONFLICT, NOT_CHOSEN
from busdata.splits.split import Split
from busdata.store.tables import tally
from busdata.workspace import Workspace

# These fixed words leave in place of a split's reasons, which quote paths and the user's notes.
UNASSIGNED = "newer than the split"
EXCLUDED = "excluded by the split"
UNHELD = {"none": "unannotated, which this format cannot hold", "box": "box-only, which this format cannot hold"}
PARTLY_MASKED = "in a volume with masks for only some slices"
REASONS = {  # by how a reason begins
    COPY: "copy of another image",
    CONFLICT: "copy with a conflicting label",
    MASK_CONFLICT: "copy with a conflicting mask",
    LINKED: "linked to held-out data",
    NOT_CHOSEN: "dataset not chosen",
}
AS_SLICES = "Export its slices as 2D images with --slices."


def select_frames(
    workspace: Workspace, split: Split, datasets: Sequence[str], form: Format, slices: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The samples of `datasets` that are exported, and those that are omitted.

    Each has its place in the split and in its volume. With `slices`, none has a volume.
    """
    samples = workspace.samples(datasets).drop(columns=["part", "fold", "split_group"], errors="ignore")
    placed = split.place(samples).rows
    newer = samples[~samples["sample_id"].isin(placed["sample_id"])]
    frames = pd.concat([placed, newer], ignore_index=True)
    frames = frames.assign(split_group=frames["sample_id"].map(workspace.groups(split)))
    volumes = _volume_ids(frames, workspace.readings())
    keep_volumes = form.volumes and not slices
    frames = frames.assign(volume=volumes.where(volumes.notna() & keep_volumes))
    frames = _with_omissions(frames, workspace.audit().errors, form)
    frames = _with_positions(frames)
    kept = frames["omission"].isna()
    if not kept.any():
        causes = "; ".join(f"{count:,} {cause}" for cause, count in tally(frames["omission"]).items())
        raise BusdataError(
            f"No sample can be exported as {form.title}: {causes}. "
            "Choose other datasets, or the csv format, which also holds images without a mask."
        )
    return frames[kept], frames[~kept]


def _with_omissions(frames: pd.DataFrame, errors: pd.DataFrame, form: Format) -> pd.DataFrame:
    """Add each frame's `omission`, null if it is exported, and mark as `sliced` the volumes that cannot go whole.

    `frames` have their `part`, which is null if they have none, and their `volume`.
    """
    placed = frames["part"].isin(["train", "val", "test"])
    uneven = frames["volume"].isin(_uneven_volumes(frames[placed]))
    omission = pd.Series(None, frames.index, "str").case_when(
        [
            (frames["part"].isna(), UNASSIGNED),
            (~placed, _exclusions(frames, errors)),
            (~frames["supervision"].isin(form.holds), frames["supervision"].map(UNHELD)),
            (uneven & ("none" not in form.holds), PARTLY_MASKED),
        ]
    )
    whole = frames["volume"].isin(frames["volume"][omission.isna()]) & ~uneven
    frames = frames.assign(omission=omission, volume=frames["volume"].where(whole), sliced=uneven)
    return frames.assign(omission=omission.mask(_empty_in_place(frames, errors)))


def _exclusions(frames: pd.DataFrame, errors: pd.DataFrame) -> "pd.Series[str]":
    """For each frame, the fixed words that say why the split would have excluded it."""
    checks = dict(zip(errors["sample_id"], errors["check"], strict=True))

    def cause(sample: str, reason: str) -> str:
        if sample in checks and not reason.startswith(NOT_CHOSEN):
            return f"{EXCLUDED}: {CHECKS[checks[sample]].title.lower()}"
        for start, words in REASONS.items():
            if reason.startswith(start):
                return f"{EXCLUDED}: {words}"
        return EXCLUDED

    rows = frames[["sample_id", "reason"]].fillna("").to_numpy()
    return pd.Series([cause(sample, reason) for sample, reason in rows], frames.index)


def _empty_in_place(frames: pd.DataFrame, errors: pd.DataFrame) -> "pd.Series[bool]":
    """The slices that a split excludes only for showing too little. They go with their volumes, which need them."""
    harmless = errors["check"].isin(["blank", BLIND_IN_SERIES])
    empty = frames["sample_id"].isin(errors["sample_id"][harmless])
    faulty = frames["sample_id"].isin(errors["sample_id"][~harmless])
    alike = [frames[name] for name in ("volume", "supervision", "height", "width")]
    fitting = frames["omission"].isna().groupby(alike).transform("any").isin([True])
    return fitting & empty & ~faulty


def _uneven_volumes(frames: pd.DataFrame) -> "pd.Index[str]":
    """The volumes for which one mask file would call unannotated slices healthy, and none would lose lesions."""
    masked = (frames["supervision"] == "mask").groupby(frames["volume"]).all()
    bare = (frames["supervision"] == "none").groupby(frames["volume"]).all()
    return masked.index[~masked & ~bare]


def _volume_ids(frames: pd.DataFrame, readings: Mapping[str, Reading]) -> "pd.Series[str]":
    """The volume of which each frame is a slice. Null for stills, videos, and series that may be either."""
    files = frames["dataset"] + "/" + frames["path"]
    kinds = frames["path"].map({path: KINDS.get(suffix(path)) for path in frames["path"].unique()})
    of_volumes = [name for name, reading in readings.items() if reading.dataset.source in VOLUME_SOURCES]
    spatial = (kinds == "volume") | frames["spacing_slice_mm"].notna() | frames["dataset"].isin(of_volumes)
    in_series = frames["frame_index"].notna() & frames["series_id"].notna()
    # A table may give several files one series id, and a file of several frames is still a volume of its own.
    ids = files.where(files != frames["sample_id"], unit_ids(frames))
    return ids.where(in_series & spatial & (kinds != "video"))


def _with_positions(frames: pd.DataFrame) -> pd.DataFrame:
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
    """Refuse a volume whose slices differ in size, share a place, or are mostly missing."""
    kept = slices[slices["omission"].isna()]
    length = slices["slices"].iloc[0]
    sizes = [f"{width}×{height}" for width, height in kept[["width", "height"]].drop_duplicates().to_numpy()]
    if len(sizes) > 1:
        raise BusdataError(f"The volume {volume} has slices of {sizes[0]} and of {sizes[1]}. {AS_SLICES}")
    in_one_place = kept[kept.duplicated("position", keep=False)]
    if not in_one_place.empty:
        first, second = in_one_place.sort_values("position")["path"].iloc[:2]
        raise BusdataError(f"The volume {volume} has {first} and {second} in one place. {AS_SLICES}")
    if length > 2 * len(slices):
        raise BusdataError(f"The volume {volume} has files for {len(slices):,} of {length:,} slices. {AS_SLICES}")
