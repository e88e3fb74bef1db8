"""What is wrong with a dataset's samples, one by one and against its release. A series is judged as a whole."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from busdata.duplicates.groups import unit_ids
from busdata.findings import BLIND, BLIND_BUT_KEPT, BLIND_IN_SERIES, EXCLUDED_COPY, Finding
from busdata.ingestion.samples import Reading
from busdata.sources.record import Card
from busdata.wording import counted

OF_ONE_FRAME = ("blank", BLIND, BLIND_IN_SERIES, EXCLUDED_COPY)  # the errors that spare the rest of a file
_TOO_LITTLE = "has too little tissue texture to be compared, so an edited copy of it would go unnoticed"
_UNCOMPARED = {
    BLIND: f"{_TOO_LITTLE}; left out of splits. If you know that it has no copy, keep it in decisions.csv.",
    BLIND_IN_SERIES: f"{_TOO_LITTLE}; left out of splits. Most of its series is compared.",
    BLIND_BUT_KEPT: f"{_TOO_LITTLE}. It is kept in decisions.csv.",
}


def check_reading(reading: Reading) -> list[Finding]:
    """List what a dataset's reader found, and what is wrong with its samples."""
    card = reading.dataset.card
    samples = reading.samples.rows.assign(unit=unit_ids(reading.samples.rows))
    readable = samples[samples["pixel_hash"].notna()]
    return [
        *reading.findings,
        *_check_blank(readable),
        *_check_missing_masks(readable, card),
        *_check_masks_against_labels(readable, card),
        *_check_gaps(samples),
        *_check_release_counts(samples, card),
    ]


def check_comparable(readings: Sequence[Reading], kept: Collection[str]) -> Iterator[Finding]:
    """Report each frame that shows something, but too little for the audit to find its copies.

    A series of which most frames are compared vouches for the rest: a copy of it is found by those.
    """
    for reading in readings:
        samples = reading.samples.rows
        masks = [finding.path for finding in reading.findings if finding.check == "mask-as-image"]
        shown = samples[samples["comparable"].notna() & ~samples["path"].isin(masks)]
        comparable = shown["comparable"].astype(bool)
        if comparable.all():
            continue
        share_of_series = comparable.groupby(unit_ids(shown)).transform("mean")
        is_kept = shown["sample_id"].isin(list(kept))
        checks = np.select([is_kept, share_of_series > 0.5], [BLIND_BUT_KEPT, BLIND_IN_SERIES], BLIND)
        frames = shown.assign(unit=shown["sample_id"])
        for check, predicate in _UNCOMPARED.items():
            yield from _for_each_unit(frames[~comparable & (checks == check)], check, predicate)


def samples_with(findings: pd.DataFrame, *checks: str) -> set[str]:
    """The ids of the samples that have a finding of one of these checks."""
    return set(findings["sample_id"][findings["check"].isin(checks)].tolist())


def errors_by_sample(samples: pd.DataFrame, findings: pd.DataFrame) -> pd.DataFrame:
    """List the error findings, with one about a file repeated for each of its frames."""
    errors = findings[findings["severity"] == "error"]
    is_about_a_frame = errors["check"].isin(OF_ONE_FRAME)
    about_files = errors[~is_about_a_frame].drop(columns="sample_id")
    for_their_frames = about_files.merge(samples[["sample_id", "dataset", "path"]])
    return pd.concat([errors[is_about_a_frame], for_their_frames])


def _check_blank(samples: pd.DataFrame) -> Iterator[Finding]:
    """Report each blank frame by itself, since the rest of its series is usable."""
    blank = samples[samples["blank"]]
    frames = blank.assign(unit=blank["sample_id"])
    yield from _for_each_unit(frames, "blank", "is blank: it shows no tissue; left out of splits.")


def _check_missing_masks(samples: pd.DataFrame, card: Card) -> Iterator[Finding]:
    """Report the unannotated units among annotated ones, or a copy of a release that has lost all its masks."""
    annotated = (samples["mask_paths"].map(len) > 0) | (samples["supervision"] != "none")
    if annotated.any():
        unannotated = samples[~_in_unit_with(samples, annotated)]
        yield from _for_each_unit(
            unannotated, "missing-mask", "has no mask, so it counts as unannotated, not as healthy."
        )
    elif card.has_masks and len(samples):
        message = f"None of the {len(samples):,} images has a mask, though {card.title} was released with them."
        yield Finding("missing-mask", message, dataset=samples["dataset"].iloc[0])


def _check_masks_against_labels(samples: pd.DataFrame, card: Card) -> Iterator[Finding]:
    """Report a lesion's label on an empty mask, and a lesion marked on a normal image."""
    annotated = samples[samples["supervision"] != "none"]
    marks_a_lesion = annotated["boxes"].map(len) > 0
    labelled_as_lesion = annotated["label"].isin(["benign", "malignant"])
    empty = annotated[labelled_as_lesion & ~_in_unit_with(annotated, marks_a_lesion)]
    yield from _for_each_unit(empty, "empty-mask", "is labelled as a lesion, but its mask is empty.")
    if not card.normal_has_mask:
        marked_normal = annotated[annotated["label"].isin(["normal"]) & marks_a_lesion]
        yield from _for_each_unit(marked_normal, "lesion-on-normal", "is labelled normal, but its mask marks a lesion.")


def _check_gaps(samples: pd.DataFrame) -> Iterator[Finding]:
    """Report the series that lack frames. One that keeps every nth frame has no gaps."""
    frames = samples[samples["unit"] != samples["sample_id"]]
    for _, series in frames.groupby("unit"):
        indexes = np.unique(series["frame_index"].to_numpy(int))
        steps = np.diff(indexes)
        if not len(steps) or steps.max() == steps.min():
            continue
        stride = steps.min()
        missing = int(((steps - 1) // stride).sum())
        before_first_gap = indexes[(steps > stride).argmax()]
        path = series["path"][series["frame_index"] == before_first_gap].iloc[0]
        predicate = f"lacks {counted(missing, 'frame')}: the first gap follows {path}. Add the files if they exist."
        yield from _for_each_unit(series, "gap", predicate)


def _check_release_counts(samples: pd.DataFrame, card: Card) -> Iterator[Finding]:
    """Report a copy whose labels are not as many as the release's."""
    found = samples.drop_duplicates("unit")["label"].value_counts()
    if any(found.get(label, 0) != count for label, count in card.counts.items()):
        counts = ", ".join(f"{found.get(label, 0):,} {label} of {count:,}" for label, count in card.counts.items())
        message = f"This copy differs from the release of {card.title}: {counts}. It may be partial or a repack."
        yield Finding("release-count", message, dataset=samples["dataset"].iloc[0])


def _in_unit_with(samples: pd.DataFrame, chosen: "pd.Series[bool]") -> "pd.Series[bool]":
    """Mark the samples whose still or series has a `chosen` one."""
    return samples["unit"].isin(samples["unit"][chosen])


def _for_each_unit(samples: pd.DataFrame, check: str, predicate: str) -> Iterator[Finding]:
    """Make one finding for each still or series, whose message is its name and the `predicate`."""
    units = samples.drop_duplicates("unit")[["unit", "sample_id", "dataset", "path"]]
    for unit, sample_id, dataset, path in units.to_numpy().tolist():
        name = unit.removeprefix(f"{dataset}/")
        yield Finding(check, f"{name} {predicate}", path, sample_id, dataset=dataset)
