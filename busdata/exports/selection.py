"""Which samples go into an export, and why each of the others does not."""

import pandas as pd

from busdata.exports.format import Format
from busdata.findings import CHECKS
from busdata.splits.reasons import CONFLICT, COPY, LINKED, NOT_CHOSEN

# These fixed words leave in place of a split's reasons, which quote paths and the user's notes.
UNASSIGNED = "newer than the split"
EXCLUDED = "excluded by the split"
UNHELD = {"none": "unannotated, which this format cannot hold", "box": "box-only, which this format cannot hold"}
PARTLY_MASKED = "in a volume with masks for only some slices"
REASONS = {  # by how a reason begins
    COPY: "copy of another image",
    CONFLICT: "copy with a conflicting label",
    LINKED: "linked to held-out data",
    NOT_CHOSEN: "dataset not chosen",
}


def select(frames: pd.DataFrame, errors: pd.DataFrame, form: Format) -> pd.DataFrame:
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
    return frames.assign(omission=omission.mask(_blank_in_place(frames, errors)))


def _exclusions(frames: pd.DataFrame, errors: pd.DataFrame) -> "pd.Series[str]":
    checks = dict(zip(errors["sample_id"], errors["check"], strict=True))

    def cause(sample: str, reason: str) -> str:
        known = [CHECKS[checks[sample]].title.lower()] if sample in checks else []
        known += [words for start, words in REASONS.items() if reason.startswith(start)]
        return ": ".join([EXCLUDED, *known[:1]])

    return pd.Series([cause(*row) for row in frames[["sample_id", "reason"]].fillna("").to_numpy()], frames.index)


def _blank_in_place(frames: pd.DataFrame, errors: pd.DataFrame) -> "pd.Series[bool]":
    """The slices that a split excludes only for being blank. They cannot leak, and their volumes need them."""
    faulty = frames["sample_id"].isin(errors["sample_id"][errors["check"] != "blank"])
    alike = [frames[name] for name in ("volume", "supervision", "height", "width")]
    fitting = frames["omission"].isna().groupby(alike).transform("any").isin([True])
    return fitting & frames["blank"].isin([True]) & ~faulty


def _uneven_volumes(frames: pd.DataFrame) -> "pd.Index[str]":
    """Those for which one mask file would call unannotated slices healthy, and no mask file would lose lesions."""
    volumes = frames["volume"]
    masked, bare = ((frames["supervision"] == kind).groupby(volumes).all() for kind in ("mask", "none"))
    return masked.index[~masked & ~bare]
