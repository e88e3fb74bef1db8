"""Turn the exported frames into named cases, and say which of them train and validate in each round.

A case is what gets one image file: a frame, or a whole volume.
"""

import re
import unicodedata

import pandas as pd

from busdata.ingestion.samples import SPACINGS
from busdata.kinds import suffix
from busdata.splits.split import PARTS, Split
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


def gather_cases(frames: pd.DataFrame) -> pd.DataFrame:
    """A row for each case, indexed by its id: a frame's sample id, or that which its volume's slices share."""
    has_no_part = ~frames["part"].isin(PARTS)  # a slice that shows too little, and only fills its volume
    frames = frames.set_index(case_ids(frames)).iloc[has_no_part.argsort(kind="stable")]
    cases = frames[~frames.index.duplicated()]
    is_volume = cases["volume"].notna()
    cases = cases.assign(
        sample_id=cases.index,
        name=[file_name(case) for case in cases.index],
        ending=is_volume.map({True: VOLUME, False: PICTURE}),
        label=cases["label"].mask(is_volume, _gravest_labels(frames[frames["volume"].notna()])),
        lesion_pixels=frames["lesion_pixels"].groupby("case").sum(min_count=1),
        spacing_slice_mm=cases["spacing_slice_mm"] * cases["step"].fillna(1).astype(float),
        boxes=cases["boxes"].mask(is_volume),
        frame_index=cases["frame_index"].mask(is_volume),
        mask_hash=cases["mask_hash"].mask(is_volume),
    )
    return cases[["name", *DESCRIPTION, "ending", "mask_hash"]]


def _gravest_labels(slices: pd.DataFrame) -> "pd.Series[str]":
    """The label of each volume, which is the gravest among its slices'."""
    ranks = slices["label"].map({label: rank for rank, label in enumerate(GRAVEST_FIRST)})
    return ranks.groupby("case").min().map(dict(enumerate(GRAVEST_FIRST)))


def file_name(case: str) -> str:
    """Name a case in lower-case letters, digits and underscores, by its id alone. A video's frames stay in order."""
    numbered = re.fullmatch(r"(.*)#(\d+)", case, re.DOTALL)
    file = numbered[1] if numbered else case
    stem = file[: len(file) - len(suffix(file))]
    decomposed = unicodedata.normalize("NFKD", stem).lower()
    unaccented = "".join(letter for letter in decomposed if not unicodedata.combining(letter))
    slug = "_".join(re.findall(r"[a-z0-9]+", unaccented))[-LONGEST_SLUG:].lstrip("_")
    name = f"{slug or 'image'}_{digest(file.encode())[:HASH_DIGITS]}"
    return f"{name}_f{numbered[2]:0>5}" if numbered else name


def is_folded(cases: pd.DataFrame) -> bool:
    return bool(cases["fold"].notna().any())


def rounds(cases: pd.DataFrame) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
    """The training and the validating cases, for each fold number or once in all."""
    split = Split("", cases)
    if not split.folds:
        parts = split.parts()
        return [(parts["train"], parts["val"])]
    return [(split.parts(fold)["train"], split.fold_rows(fold)) for fold in range(max(split.folds) + 1)]


def part_names(cases: pd.DataFrame) -> "pd.Series[str]":
    """Each case's part, a fold being one: `train`, `val`, `test`, `fold0` and so on."""
    return cases["part"].where(cases["fold"].isna(), "fold" + cases["fold"].astype(str))
