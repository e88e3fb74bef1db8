"""How closely a split meets its request."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from busdata import wording
from busdata.arrays import Integers
from busdata.splits.assignment import EXCLUDED, TEST, Assignment, Flags, distinct, place_name
from busdata.splits.request import TOLERANCE, Request
from busdata.splits.stratify import ALL, by_annotation, group_quota, kept_to_training

UNLABELLED = "unlabelled"
TRAIN_ONLY = "train only"
LIMIT = TOLERANCE + 1e-9  # exactly one point is no miss, however it rounds


@dataclass(frozen=True)
class PartBalance:
    """A part or a fold. All but its `count` is of its counted images. A part that a rule filled has no share."""

    name: str
    count: int  # all its images
    share: float | None
    requested: float | None
    labels: dict[str, int]
    counted: int
    groups: int
    patients: int  # those with an id


@dataclass(frozen=True)
class Balance:
    """`misses` has a sentence for each part whose size, number of groups or labels are off."""

    parts: tuple[PartBalance, ...]
    counted: str  # what the shares are of: "images", "images with masks" or "images with annotations"
    excluded: int
    misses: tuple[str, ...]


def balance(assignment: Assignment, request: Request, inherited: bool = False) -> Balance:
    """If parts were `inherited` from an earlier split, that is the cause of any miss."""
    kept, requested = kept_to_training(assignment), {target.place: target.share for target in request.targets}
    sets = by_annotation(assignment, np.isin(assignment.place, list(requested)) & ~kept)
    dealt = next(one for one in sets if not one.too_few_for(request))
    counted = assignment.placed & dealt.anywhere
    label, labels = pd.factorize(assignment.samples["label"].astype("str").fillna(UNLABELLED), sort=True)
    patient = pd.factorize(assignment.samples["patient_id"])[0]
    shown = np.flatnonzero(np.bincount(label[counted])).tolist()

    def measure(name: str, inside: Flags, wanted: float | None = None) -> PartBalance:
        own = np.flatnonzero(inside & counted)
        counts = np.bincount(label[own], minlength=len(labels))
        return PartBalance(
            name=name,
            count=int(inside.sum()),
            share=None if wanted is None else len(own) / int(dealt.flags.sum()),
            requested=wanted,
            labels={labels[code]: int(counts[code]) for code in shown},
            counted=len(own),
            groups=distinct(assignment.group[own]),
            patients=distinct(patient[own]),
        )

    places = sorted(np.unique(assignment.place[assignment.placed & ~kept]).tolist(), key=lambda one: (one == TEST, one))
    parts = [measure(TRAIN_ONLY, kept)] if kept.any() else []
    parts += [measure(place_name(one), (assignment.place == one) & ~kept, requested.get(one)) for one in places]
    sizes, whole = np.unique(assignment.group[dealt.flags], return_counts=True)[1], measure("", dealt.flags)
    quota, names = group_quota(assignment, dealt, request), [target.name for target in request.targets]
    misses = []
    if sets[0] is not dealt:
        few = f"The {sets[0].noun} form only {wording.counted(sets[0].groups, 'group')}"
        misses.append(f"{few}, too few for every part to have one, so the shares are of all {dealt.noun}.")
    for part in parts:
        if part.requested is None:
            continue
        unfair = bool(quota and quota.excess(np.array(part.groups), names.index(part.name)))
        for miss, count, of in _misses(part, part.requested, whole, dealt.noun, unfair):
            cause = "no image leaves the part that it had" if inherited else _cause(sizes, dealt.noun, count, of)
            misses.append(f"{miss}: {cause}.")
    return Balance(tuple(parts), dealt.noun, int((assignment.place == EXCLUDED).sum()), tuple(misses))


def _misses(
    part: PartBalance, requested: float, whole: PartBalance, noun: str, unfair: bool
) -> Iterator[tuple[str, int, str]]:
    """Each miss, with the count against which it is measured, and what that counts."""
    name = part.name.capitalize()
    if _missed(part.counted, requested, whole.counted):
        yield f"{name} holds {part.share:.1%} of the {noun}, not {requested:.1%}", whole.counted, f"all {noun}"
    if unfair:
        held = f"{part.groups:,} of the {whole.groups:,} {'patients' if whole.patients == whole.groups else 'groups'}"
        if noun != ALL:
            held += f" that have {noun}"
        yield f"{name} holds {held}, not about {requested * whole.groups:,.0f}", whole.counted, f"all {noun}"
    if not part.counted:
        return
    mix = {label: count / whole.counted for label, count in whole.labels.items()}
    off = [
        f"{count / part.counted:.1%} {label} ({mix[label]:.1%} overall)"
        for label, count in part.labels.items()
        if _missed(count, mix[label], part.counted)
    ]
    if off:
        yield f"{name} is {' and '.join(off)}", part.counted, "this part" if noun == ALL else f"this part's {noun}"


def _missed(count: int, share: float, total: int) -> bool:
    """Less than one image is rounding, unless it leaves a part without a label."""
    miss = abs(count - share * total)
    return miss > LIMIT * total and (miss >= 1 or not count)


def _cause(sizes: Integers, noun: str, count: int, whole: str) -> str:
    """`sizes` are those of the groups."""
    if sizes.max() == 1:
        return f"a single image is {1 / count:.1%} of {whole}"
    return (
        f"the {len(sizes):,} groups stay whole, and the largest, of {sizes.max():,} {noun}, "
        f"equals {sizes.max() / count:.1%} of {whole}"
    )
