"""What is wrong with a dataset's samples, one by one and against its release. A series is judged as a whole."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from busdata.duplicates.groups import unit_ids
from busdata.findings import Finding
from busdata.ingestion.samples import Reading
from busdata.sources.record import Card
from busdata.wording import counted


def check_reading(reading: Reading) -> list[Finding]:
    """What a dataset's reader found, and what is wrong with its samples."""
    return [*reading.findings, *check_samples(reading.samples.rows, reading.dataset.card)]


def check_samples(samples: pd.DataFrame, card: Card) -> Iterator[Finding]:
    """`samples` are those of one dataset."""
    samples = samples.assign(unit=unit_ids(samples))
    readable = samples[samples["pixel_hash"].notna()]
    blank = readable[readable["blank"]]
    yield from _each(
        blank.assign(unit=blank["sample_id"]), "blank", "is blank: it shows no tissue; left out of splits."
    )
    yield from _missing_masks(readable, card)
    yield from _masks_against_labels(readable[readable["supervision"] != "none"], card)
    yield from _gaps(samples[samples["unit"] != samples["sample_id"]])
    yield from _release_counts(samples, card)


def errors_by_sample(samples: pd.DataFrame, findings: pd.DataFrame) -> pd.DataFrame:
    """The error findings, with one about a file repeated for each of its frames."""
    errors = findings[findings["severity"] == "error"]
    of_frames = errors["check"] == "blank"
    of_files = errors[~of_frames].drop(columns="sample_id").merge(samples[["sample_id", "dataset", "path"]])
    return pd.concat([errors[of_frames], of_files])


def _missing_masks(samples: pd.DataFrame, card: Card) -> Iterator[Finding]:
    annotated = (samples["mask_paths"].map(len) > 0) | (samples["supervision"] != "none")
    if annotated.any():
        bare = samples[~samples["unit"].isin(samples["unit"][annotated])]
        yield from _each(bare, "missing-mask", "has no mask, so it counts as unannotated, not as healthy.")
    elif card.has_masks and len(samples):
        message = f"None of the {len(samples):,} images has a mask, though {card.title} was released with them."
        yield Finding("missing-mask", message, dataset=samples["dataset"].iloc[0])


def _masks_against_labels(annotated: pd.DataFrame, card: Card) -> Iterator[Finding]:
    marked = annotated["boxes"].map(len) > 0
    empty = annotated["label"].isin(["benign", "malignant"]) & ~annotated["unit"].isin(annotated["unit"][marked])
    yield from _each(annotated[empty], "empty-mask", "is labelled as a lesion, but its mask is empty.")
    if not card.normal_has_mask:
        normal = annotated["label"].isin(["normal"])
        yield from _each(
            annotated[normal & marked], "lesion-on-normal", "is labelled normal, but its mask marks a lesion."
        )


def _gaps(frames: pd.DataFrame) -> Iterator[Finding]:
    """A series that keeps every nth frame has no gaps."""
    for _, series in frames.groupby("unit"):
        indexes = np.unique(series["frame_index"].to_numpy(int))
        steps = np.diff(indexes)
        if len(steps) and steps.max() > steps.min():
            at, missing = int((steps > steps.min()).argmax()), int((-(-steps // steps.min()) - 1).sum())
            where = f"the first gap follows {series['path'][series['frame_index'] == indexes[at]].iloc[0]}"
            yield from _each(series, "gap", f"lacks {counted(missing, 'frame')}: {where}. Add the files if they exist.")


def _release_counts(samples: pd.DataFrame, card: Card) -> Iterator[Finding]:
    found = samples.drop_duplicates("unit")["label"].value_counts()
    if any(found.get(label, 0) != count for label, count in card.counts.items()):
        counts = ", ".join(f"{found.get(label, 0):,} {label} of {count:,}" for label, count in card.counts.items())
        message = f"This copy differs from the release of {card.title}: {counts}. It may be partial or a repack."
        yield Finding("release-count", message, dataset=samples["dataset"].iloc[0])


def _each(samples: pd.DataFrame, check: str, predicate: str) -> Iterator[Finding]:
    """One finding for each unit."""
    for unit, sample_id, dataset, path in (
        samples.drop_duplicates("unit")[["unit", "sample_id", "dataset", "path"]].to_numpy().tolist()
    ):
        yield Finding(check, f"{unit.removeprefix(dataset + '/')} {predicate}", path, sample_id, dataset=dataset)
