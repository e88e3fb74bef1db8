"""What the pairs say about the data. A video or volume counts as one unit, however many of its frames are paired."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import pandas as pd

from busdata.duplicates.groups import copy_sets, linked_units, unit_ids
from busdata.findings import Finding
from busdata.wording import ranges

# Two careful outlines of one lesion overlap by about 0.9; another frame shows a slightly different section.
LEAST_DICE = {"identical": 0.8, "copy": 0.8, "same-view": 0.5}
LARGE_GROUP = 16  # different stills or series; twice the largest group in BUSI
NAMED = 3  # members that a message lists
RUN_GAP = 8  # unmatched frames that do not end a shared run: re-encoding blurs which of two neighbours is the twin


class _Member(NamedTuple):
    sample_id: str
    dataset: str
    path: str
    label: str
    patient_id: str
    frame_index: int  # −1 for a still
    unit: str
    copy_set: int
    group: int

    @property
    def is_still(self) -> bool:
        return self.unit == self.sample_id

    def finding(self, check: str, message: str, other: "_Member | None" = None) -> Finding:
        return Finding(check, message, self.path, self.sample_id, other.sample_id if other else None, self.dataset)


class _Pair(NamedTuple):
    a: _Member
    b: _Member
    kind: str
    dice: float


def check_duplicates(samples: pd.DataFrame, pairs: pd.DataFrame) -> Iterator[Finding]:
    table = samples.assign(
        unit=unit_ids(samples), copy_set=copy_sets(samples, pairs), group=linked_units(samples, pairs)
    )
    paired = table.loc[table["sample_id"].isin([*pairs["a"], *pairs["b"]]), list(_Member._fields)]
    members = {
        row[0]: _Member(*row)
        for row in paired.fillna({"frame_index": -1, "label": "", "patient_id": ""}).to_numpy().tolist()
    }
    groups: dict[int, list[_Member]] = defaultdict(list)
    for member in members.values():
        groups[member.group].append(member)
    links: dict[tuple[str, str], list[_Pair]] = defaultdict(list)
    for a, b, kind, dice in pairs[["a", "b", "kind", "mask_dice"]].to_numpy().tolist():
        first, second = sorted((members[a], members[b]), key=lambda member: member.unit)
        links[first.unit, second.unit].append(_Pair(first, second, kind, dice))
    linked: dict[int, list[_Pair]] = defaultdict(list)
    for link in links.values():
        linked[link[0].a.group].append(link[0])
        yield from _check_link(link)
    for number, group in groups.items():
        yield from _check_group(group, linked[number])


def _check_group(group: list[_Member], pairs: list[_Pair]) -> Iterator[Finding]:
    stills = [member for member in group if member.is_still]
    different = len({member.copy_set if member.is_still else member.unit for member in group})
    if len(stills) > 1:
        others = ", ".join(member.sample_id for member in stills[1:NAMED])
        more = f" and {len(stills) - NAMED:,} more" if len(stills) > NAMED else ""
        shown = "frame" if len({member.copy_set for member in stills}) == 1 else "view"
        yield stills[0].finding("duplicate", f"{stills[0].unit} shows the same {shown} as {others}{more}.", stills[1])
    for a, b in _differing(group, pairs, lambda member: member.label):
        message = f"{a.unit} is labelled {a.label}, but its duplicate {b.unit} is {b.label}. Check both."
        yield a.finding("label-conflict", message, b)
    for a, b in _differing(group, pairs, lambda member: member.patient_id):
        message = (
            f"{a.unit} and its duplicate {b.unit} are filed under two patients. Splits keep both patients together. "
            "If they are one person, merge them in the report or in decisions.csv."
        )
        yield a.finding("patient-conflict", message, b)
    if different >= LARGE_GROUP:
        message = (
            f"{different:,} different images or series are chained into one group with {group[0].unit}. "
            "That is expected of stills from one video; otherwise look at its pairs in the report."
        )
        yield group[0].finding("large-group", message)


def _differing(
    group: list[_Member], pairs: list[_Pair], value: Callable[[_Member], str]
) -> list[tuple[_Member, _Member]]:
    """Two members whose values are known and differ, if there are any; two that are paired, if possible."""
    known = [member for member in group if value(member)]
    couples = [*((pair.a, pair.b) for pair in pairs), *((known[0], other) for other in known)]
    return [(a, b) for a, b in couples if value(a) and value(b) and value(a) != value(b)][:1]


def _check_link(link: list[_Pair]) -> Iterator[Finding]:
    """`link` holds all the pairs between two units."""
    a, b, *_ = min(link, key=lambda pair: pair.a.frame_index)
    if not (a.is_still and b.is_still):
        shown = "the same view" if all(pair.kind == "same-view" for pair in link) else "frames"
        message = f"{_frames_of(pair.a for pair in link)} and {_frames_of(pair.b for pair in link)} share {shown}."
        yield a.finding("shared-frames", message, b)
    if conflicts := [pair for pair in link if pair.dice < LEAST_DICE[pair.kind]]:
        a, b, kind, dice = min(conflicts, key=lambda pair: pair.dice)
        shown = "view" if kind == "same-view" else "frame"
        more = f", the lowest of {len(conflicts):,} such frames" if len(conflicts) > 1 else ""
        message = (
            f"{a.sample_id} and {b.sample_id} show the same {shown}, "
            f"but their aligned masks disagree: Dice {dice:.2f}{more}."
        )
        yield a.finding("mask-conflict", message, b)


def _frames_of(members: Iterable[_Member]) -> str:
    first, *rest = members
    if first.is_still:
        return first.unit
    indexes = {member.frame_index for member in (first, *rest)}
    return f"{first.unit} (frame{'s' * (len(indexes) > 1)} {ranges(indexes, RUN_GAP)})"
