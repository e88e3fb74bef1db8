"""How closely a split meets its request."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from busdata.splits.assign import split_groups
from busdata.splits.request import TOLERANCE, Request, Target

UNLABELLED = "unlabelled"
LIMIT = TOLERANCE + 1e-9  # exactly one point is no miss, however it rounds


@dataclass(frozen=True)
class PartBalance:
    """A part or a fold. Shares are fractions of the samples that are not excluded."""

    name: str
    count: int
    share: float
    requested: float
    labels: dict[str, int]


@dataclass(frozen=True)
class Balance:
    """`misses` has a sentence for each part whose size, and for each whose labels, are more than one point off."""

    parts: tuple[PartBalance, ...]
    excluded: int
    misses: tuple[str, ...]


def balance(samples: pd.DataFrame, groups: pd.DataFrame, split: pd.DataFrame, request: Request) -> Balance:
    rows = split.loc[split["part"] != "excluded", ["sample_id", "part", "fold"]]
    rows = rows.merge(samples[["sample_id", "label"]], on="sample_id")
    rows["label"] = rows["label"].astype("string").fillna(UNLABELLED)
    rows["group"] = split_groups(rows["sample_id"], groups)
    mix = {str(label): float(share) for label, share in rows["label"].value_counts(normalize=True).sort_index().items()}
    sizes = rows["group"].value_counts().tolist()
    parts = tuple(_measure(target, rows, list(mix)) for target in request.targets)
    misses = tuple(miss for part in parts for miss in _misses(part, mix, sizes))
    return Balance(parts, int((split["part"] == "excluded").sum()), misses)


def _measure(target: Target, rows: pd.DataFrame, labels: list[str]) -> PartBalance:
    inside = rows["part"] == target.part if target.fold is None else rows["fold"].isin([target.fold])
    counts = rows.loc[inside, "label"].value_counts()
    count = int(inside.sum())
    by_label = {label: int(counts.get(label, 0)) for label in labels}
    return PartBalance(target.name, count, count / len(rows), target.share, by_label)


def _misses(part: PartBalance, mix: dict[str, float], sizes: list[int]) -> Iterator[str]:
    name = part.name.capitalize()
    if abs(part.share - part.requested) > LIMIT:
        cause = _cause(sizes, sum(sizes), "all images")
        yield f"{name} holds {part.share:.1%} of the images, not {part.requested:.1%}: {cause}."
    off = [
        f"{count / part.count:.1%} {label} ({mix[label]:.1%} overall)"
        for label, count in part.labels.items()
        if abs(count - mix[label] * part.count) > LIMIT * part.count
    ]
    if off:
        yield f"{name} is {' and '.join(off)}: {_cause(sizes, part.count, 'this part')}."


def _cause(sizes: list[int], count: int, whole: str) -> str:
    """`sizes` are those of the groups, the largest first."""
    if sizes[0] == 1:
        return f"a single image is {1 / count:.1%} of {whole}"
    return (
        f"the {len(sizes):,} groups stay whole, and the largest, of {sizes[0]:,} images, "
        f"equals {sizes[0] / count:.1%} of {whole}"
    )
