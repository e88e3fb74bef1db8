"""What is wrong with a dataset's samples, one by one and against its release."""

from collections.abc import Iterator

import pandas as pd

from busdata.findings import Finding
from busdata.sources.record import Card


def check_samples(samples: pd.DataFrame, card: Card) -> Iterator[Finding]:
    """`samples` are those of one dataset."""
    readable = samples[samples["pixel_hash"].notna()]
    blank = readable[readable["blank"]]
    yield from _each(blank, "blank", "shows no tissue: it is flat, or it is a mask; left out of splits.")
    yield from _missing_masks(readable, card)
    yield from _masks_against_labels(readable[readable["supervision"] != "none"])
    yield from _release_counts(samples, card)


def _missing_masks(samples: pd.DataFrame, card: Card) -> Iterator[Finding]:
    bare = (samples["mask_paths"].map(len) == 0) & (samples["supervision"] == "none")
    if not bare.all():
        yield from _each(samples[bare], "missing-mask", "has no mask, so it counts as unannotated, not as healthy.")
    elif card.has_masks and len(samples):
        message = f"None of the {len(samples):,} images has a mask, though {card.title} was released with them."
        yield Finding("missing-mask", message, dataset=samples["dataset"].iloc[0])


def _masks_against_labels(annotated: pd.DataFrame) -> Iterator[Finding]:
    """A series is judged as a whole, since most slices through a lesion's volume are empty."""
    unit = [annotated["series_id"].fillna(annotated["sample_id"]), annotated["label"]]
    lesions = annotated["boxes"].map(len)
    empty = annotated["label"].isin(["benign", "malignant"]) & (lesions.groupby(unit).transform("sum") == 0)
    first = ~pd.concat(unit, axis=1).duplicated()
    yield from _each(annotated[empty & first], "empty-mask", "is labelled as a lesion, but its mask is empty.")
    marked = annotated["label"].isin(["normal"]) & (lesions > 0)
    yield from _each(annotated[marked], "lesion-on-normal", "is labelled normal, but its mask marks a lesion.")


def _release_counts(samples: pd.DataFrame, card: Card) -> Iterator[Finding]:
    found = samples["label"].value_counts()
    if any(found.get(label, 0) != count for label, count in card.counts.items()):
        counts = ", ".join(f"{found.get(label, 0):,} {label} of {count:,}" for label, count in card.counts.items())
        message = f"This copy differs from the release of {card.title}: {counts}. It may be partial or a repack."
        yield Finding("release-count", message, dataset=samples["dataset"].iloc[0])


def _each(samples: pd.DataFrame, check: str, predicate: str) -> Iterator[Finding]:
    for sample_id, dataset, path in samples[["sample_id", "dataset", "path"]].to_numpy().tolist():
        yield Finding(check, f"{path} {predicate}", path, sample_id, dataset=dataset)
