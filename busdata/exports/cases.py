"""From the frames that are exported to cases with names."""

import re
import unicodedata

import pandas as pd

from busdata.ingestion.samples import SPACINGS
from busdata.kinds import suffix
from busdata.store.digests import digest

LONGEST_SLUG = 48  # leaves most of the 260 characters that Windows allows a path to the folders above
HASH_DIGITS = 8  # tell apart the few ids that give one slug
PICTURE, VOLUME = ".png", ".nii.gz"
GRAVEST_FIRST = ["malignant", "benign", "normal"]

DESCRIPTION = [
    *("part", "fold", "label", "supervision", "boxes", "lesion_pixels", "height", "width", "slices", *SPACINGS),
    *("dataset", "sample_id", "patient_id", "series_id", "frame_index", "side", "view", "organ", "source_label"),
    *("split_group", "patient_guessed"),
]


def case_ids(frames: pd.DataFrame) -> "pd.Series[str]":
    return frames["volume"].fillna(frames["sample_id"]).rename("case")


def gather(frames: pd.DataFrame) -> pd.DataFrame:
    """A row for each case, indexed by its id: a frame's sample id, or that which its volume's slices share."""
    frames = frames.set_index(case_ids(frames)).sort_values("blank", kind="stable")  # a blank slice has no part
    cases, slices = frames[~frames.index.duplicated()], frames[frames["volume"].notna()]
    whole = cases["volume"].notna()
    gravity = slices["label"].map({label: rank for rank, label in enumerate(GRAVEST_FIRST)})
    labels = gravity.groupby("case").min().map(dict(enumerate(GRAVEST_FIRST)))
    cases = cases.assign(
        sample_id=cases.index,
        name=[file_name(case) for case in cases.index],
        ending=whole.map({True: VOLUME, False: PICTURE}),
        label=cases["label"].mask(whole, labels),
        lesion_pixels=frames["lesion_pixels"].groupby("case").sum(min_count=1),
        spacing_slice_mm=cases["spacing_slice_mm"] * cases["step"].fillna(1).astype(float),
        **{name: cases[name].mask(whole) for name in ("boxes", "frame_index", "mask_hash")},
    )
    return cases[["name", *DESCRIPTION, "ending", "mask_hash"]]


def file_name(case: str) -> str:
    """Lower-case letters, digits and underscores that depend on the id alone, and keep a video's frames in order."""
    file, frame = match.groups() if (match := re.fullmatch(r"(.*)#(\d+)", case, re.DOTALL)) else (case, None)
    plain = unicodedata.normalize("NFKD", file[: len(file) - len(suffix(file))]).lower()
    slug = "_".join(re.findall(r"[a-z0-9]+", "".join(letter for letter in plain if not unicodedata.combining(letter))))
    name = f"{slug[-LONGEST_SLUG:].lstrip('_') or 'image'}_{digest(file.encode())[:HASH_DIGITS]}"
    return name if frame is None else f"{name}_f{frame:0>5}"
