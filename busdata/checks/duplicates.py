"""What the pairs and groups say about the data."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import pandas as pd

from busdata.duplicates.groups import copy_sets
from busdata.findings import Finding

# Two careful outlines of one lesion overlap by about 0.9; another frame shows a slightly different section.
LEAST_DICE = {"identical": 0.8, "copy": 0.8, "same-view": 0.5}
LARGE_GROUP = 16  # different frames; twice the largest group in BUSI
NAMED = 3  # members that a message lists


class _Member(NamedTuple):
    sample_id: str
    dataset: str
    path: str
    label: str
    patient_id: str
    copy_set: int

    def finding(self, check: str, message: str, other_id: str | None = None) -> Finding:
        return Finding(check, message, self.path, self.sample_id, other_id, self.dataset)


def check_duplicates(samples: pd.DataFrame, pairs: pd.DataFrame, groups: pd.DataFrame) -> Iterator[Finding]:
    """`groups` has the rows of `samples`, in their order."""
    table = samples[list(_Member._fields[:-1])].fillna("").assign(copy_set=copy_sets(samples, pairs))
    grouped = groups["duplicate_group"].duplicated(keep=False).to_numpy()
    members: dict[int, list[_Member]] = defaultdict(list)
    for group, row in zip(groups["duplicate_group"][grouped].tolist(), table[grouped].to_numpy().tolist(), strict=True):
        members[group].append(_Member(*row))
    for group in members.values():
        yield from _check_group(group)
    yield from _mask_conflicts(pairs, {member.sample_id: member for group in members.values() for member in group})


def _check_group(group: list[_Member]) -> Iterator[Finding]:
    first, frames = group[0], len({member.copy_set for member in group})
    others = ", ".join(member.sample_id for member in group[1:NAMED])
    more = f" and {len(group) - NAMED:,} more" if len(group) > NAMED else ""
    shown = "frame" if frames == 1 else "view"
    yield first.finding("duplicate", f"{first.sample_id} shows the same {shown} as {others}{more}.", group[1].sample_id)
    if differing := _differing(group, lambda member: member.label):
        a, b = differing
        message = f"{a.sample_id} is labelled {a.label}, but its duplicate {b.sample_id} is {b.label}. Check both."
        yield a.finding("label-conflict", message, b.sample_id)
    if differing := _differing(group, lambda member: member.patient_id):
        a, b = differing
        message = (
            f"One {shown} is filed under two patients: {a.sample_id} under {a.patient_id}, and {b.sample_id} under "
            f"{b.patient_id}. Splits keep both patients together."
        )
        yield a.finding("patient-conflict", message, b.sample_id)
    if frames >= LARGE_GROUP:
        message = (
            f"{len(group):,} images, showing {frames:,} different frames, are chained into one group with "
            f"{first.sample_id}. That is expected of frames from one video; otherwise look at its pairs in the report."
        )
        yield first.finding("large-group", message)


def _differing(group: list[_Member], value: Callable[[_Member], str]) -> tuple[_Member, _Member] | None:
    known = [member for member in group if value(member)]
    return next(((known[0], other) for other in known if value(other) != value(known[0])), None)


def _mask_conflicts(pairs: pd.DataFrame, members: dict[str, _Member]) -> Iterator[Finding]:
    conflicts = pairs[pairs["mask_dice"] < pairs["kind"].map(LEAST_DICE).astype(float)]
    for a, b, dice in conflicts[["a", "b", "mask_dice"]].to_numpy().tolist():
        message = f"{a} and {b} are duplicates, but their aligned masks disagree: Dice {dice:.2f}."
        yield members[a].finding("mask-conflict", message, b)
