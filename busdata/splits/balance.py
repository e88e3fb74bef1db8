"""Measure how closely a split meets its request, for its summary."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from busdata import wording
from busdata.splits.assignment import TEST, Assignment, Flags, distinct, place_name
from busdata.splits.request import TOLERANCE, Request
from busdata.splits.stratify import ALL, Counted, by_annotation, group_quota, in_shares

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
    """A split's parts, and a sentence in `misses` for each whose size, number of groups or labels are off."""

    parts: tuple[PartBalance, ...]
    counted: str  # what the shares are of: "images", "images with masks" or "images with annotations"
    excluded: int
    misses: tuple[str, ...]


def balance(assignment: Assignment, request: Request, inherited: bool = False) -> Balance:
    """Count what each part holds, and put its misses into words.

    If the parts were `inherited` from a previous split, that is the cause of any miss.
    """
    sets = by_annotation(assignment, in_shares(assignment, request))
    counted = next(one for one in sets if not one.too_few_for(request))
    parts, whole = _measure(assignment, request, counted)

    misses = []
    if sets[0] is not counted:
        few = f"The {sets[0].noun} form only {wording.counted(sets[0].groups, 'group')}"
        misses.append(f"{few}, too few for every part to have one, so the shares are of all {counted.noun}.")
    largest_group = int(np.bincount(assignment.group[counted.flags]).max(initial=0))
    sentences = _Sentences(whole, counted.noun, largest_group, inherited)
    quota = group_quota(assignment, counted, request)
    for index, target in enumerate(request.targets):
        part = parts.get(target.name)
        if part is None:
            continue
        if _missed(part.counted, target.share, whole.counted):
            misses.append(sentences.on_size(part, target.share))
        if quota and quota.excess(np.array(part.groups), index):
            misses.append(sentences.on_groups(part, target.share))
        labels = _missed_labels(part, whole)
        if labels:
            misses.append(sentences.on_labels(part, labels))
    return Balance(tuple(parts.values()), counted.noun, int(assignment.excluded.sum()), tuple(misses))


def _measure(assignment: Assignment, request: Request, counted: Counted) -> tuple[dict[str, PartBalance], PartBalance]:
    """Count each part, in the order in which they are shown; and all the parts that have a share, as one."""
    label, label_names = pd.factorize(assignment.samples["label"].astype("str").fillna(UNLABELLED), sort=True)
    patient, _ = pd.factorize(assignment.samples["patient_id"])
    shown_labels = np.flatnonzero(np.bincount(label[assignment.placed & counted.anywhere])).tolist()
    total = int(counted.flags.sum())

    def measure(name: str, inside: Flags, requested: float | None = None) -> PartBalance:
        own = np.flatnonzero(inside & counted.anywhere)
        label_counts = np.bincount(label[own], minlength=len(label_names))
        return PartBalance(
            name=name,
            count=int(inside.sum()),
            share=None if requested is None else len(own) / total,
            requested=requested,
            labels={label_names[code]: int(label_counts[code]) for code in shown_labels},
            counted=len(own),
            groups=distinct(assignment.group[own]),
            patients=distinct(patient[own]),
        )

    parts = {}
    kept = assignment.kept_to_training
    if kept.any():
        parts[TRAIN_ONLY] = measure(TRAIN_ONLY, kept)
    shares = {target.place: target.share for target in request.targets}
    places = np.unique(assignment.place[assignment.placed & ~kept]).tolist()
    for place in sorted(places, key=lambda place: (place == TEST, place)):
        name = place_name(place)
        parts[name] = measure(name, (assignment.place == place) & ~kept, shares.get(place))
    return parts, measure("", counted.flags)


def _missed(count: int, share: float, total: int) -> bool:
    """Whether a count is over a point from its share. Less than one image is rounding, unless the count is 0."""
    miss = abs(count - share * total)
    return miss > LIMIT * total and (miss >= 1 or not count)


def _missed_labels(part: PartBalance, whole: PartBalance) -> list[str]:
    if not part.counted:
        return []
    overall = {label: count / whole.counted for label, count in whole.labels.items()}
    return [label for label, count in part.labels.items() if _missed(count, overall[label], part.counted)]


@dataclass(frozen=True)
class _Sentences:
    """Puts a part's misses into words, each with its cause."""

    whole: PartBalance
    noun: str  # what is counted
    largest_group: int
    inherited: bool

    def on_size(self, part: PartBalance, requested: float) -> str:
        miss = f"holds {part.share:.1%} of the {self.noun}, not {requested:.1%}"
        return self._sentence(part, miss, self.whole.counted, f"all {self.noun}")

    def on_groups(self, part: PartBalance, requested: float) -> str:
        groups = "patients" if self.whole.patients == self.whole.groups else "groups"
        if self.noun != ALL:
            groups += f" that have {self.noun}"
        due = requested * self.whole.groups
        miss = f"holds {part.groups:,} of the {self.whole.groups:,} {groups}, not about {due:,.0f}"
        return self._sentence(part, miss, self.whole.counted, f"all {self.noun}")

    def on_labels(self, part: PartBalance, labels: list[str]) -> str:
        clauses = []
        for label in labels:
            share = part.labels[label] / part.counted
            overall = self.whole.labels[label] / self.whole.counted
            clauses.append(f"{share:.1%} {label} ({overall:.1%} overall)")
        this_part = "this part" if self.noun == ALL else f"this part's {self.noun}"
        return self._sentence(part, f"is {' and '.join(clauses)}", part.counted, this_part)

    def _sentence(self, part: PartBalance, miss: str, total: int, of_what: str) -> str:
        """The cause compares the largest group with the `total` against which the miss is measured."""
        if self.inherited:
            cause = "no image leaves the part that it had"
        elif self.largest_group == 1:
            cause = f"a single image is {1 / total:.1%} of {of_what}"
        else:
            cause = (
                f"the {self.whole.groups:,} groups stay whole, and the largest, of {self.largest_group:,} "
                f"{self.noun}, equals {self.largest_group / total:.1%} of {of_what}"
            )
        return f"{part.name.capitalize()} {miss}: {cause}."
