"""How closely a split meets its request."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from busdata.arrays import Integers
from busdata.splits.assignment import EXCLUDED, TEST, Draft, Flags, place_name
from busdata.splits.request import TOLERANCE, Request
from busdata.splits.stratify import kept_to_training

UNLABELLED = "unlabelled"
TRAIN_ONLY = "train only"
LIMIT = TOLERANCE + 1e-9  # exactly one point is no miss, however it rounds


@dataclass(frozen=True)
class PartBalance:
    """A part or a fold. Shares are fractions of the samples that were dealt; a part that a rule filled has none."""

    name: str
    count: int
    share: float | None
    requested: float | None
    labels: dict[str, int]


@dataclass(frozen=True)
class Balance:
    """`misses` has a sentence for each part whose size, and for each whose labels, are more than one point off."""

    parts: tuple[PartBalance, ...]
    excluded: int
    misses: tuple[str, ...]


def balance(draft: Draft, request: Request, inherited: bool = False) -> Balance:
    """If parts were `inherited` from an earlier split, that is the cause of any miss."""
    label, labels = pd.factorize(draft.samples["label"].astype("str").fillna(UNLABELLED), sort=True)
    shown = np.unique(label[draft.placed])
    kept, requested = kept_to_training(draft), {target.place: target.share for target in request.targets}
    dealt = np.isin(draft.place, list(requested)) & ~kept

    def measure(name: str, inside: Flags, wanted: float | None = None) -> PartBalance:
        counts, count = np.bincount(label[inside], minlength=len(labels)), int(inside.sum())
        share = None if wanted is None else count / int(dealt.sum())
        return PartBalance(name, count, share, wanted, {labels[code]: int(counts[code]) for code in shown})

    places = sorted(np.unique(draft.place[draft.placed & ~kept]).tolist(), key=lambda one: (one == TEST, one))
    parts = [measure(TRAIN_ONLY, kept)] if kept.any() else []
    parts += [measure(place_name(one), (draft.place == one) & ~kept, requested.get(one)) for one in places]
    sizes, whole = np.unique(draft.group[dealt], return_counts=True)[1], measure("", dealt)
    misses = tuple(
        f"{miss}: {'no image leaves the part that it had' if inherited else _cause(sizes, count, of)}."
        for part in parts
        for miss, count, of in _misses(part, whole)
    )
    return Balance(tuple(parts), int((draft.place == EXCLUDED).sum()), misses)


def _misses(part: PartBalance, whole: PartBalance) -> Iterator[tuple[str, int, str]]:
    """Each miss, with the count against which it is measured, and what that counts."""
    if part.requested is None:
        return
    name, mix = part.name.capitalize(), {label: count / whole.count for label, count in whole.labels.items()}
    if _missed(part.count, part.requested, whole.count):
        yield f"{name} holds {part.share:.1%} of the images, not {part.requested:.1%}", whole.count, "all images"
    off = [
        f"{count / part.count:.1%} {label} ({mix[label]:.1%} overall)"
        for label, count in part.labels.items()
        if _missed(count, mix[label], part.count)
    ]
    if off:
        yield f"{name} is {' and '.join(off)}", part.count, "this part"


def _missed(count: int, share: float, total: int) -> bool:
    """Less than one image is rounding, unless it leaves a part without a label."""
    miss = abs(count - share * total)
    return miss > LIMIT * total and (miss >= 1 or not count)


def _cause(sizes: Integers, count: int, whole: str) -> str:
    """`sizes` are those of the groups."""
    if sizes.max() == 1:
        return f"a single image is {1 / count:.1%} of {whole}"
    return (
        f"the {len(sizes):,} groups stay whole, and the largest, of {sizes.max():,} images, "
        f"equals {sizes.max() / count:.1%} of {whole}"
    )
