"""What the pairs say about the data. A video or volume counts as one unit, however many of its frames are paired."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import pandas as pd

from busdata.duplicates.groups import linked_units, unit_ids
from busdata.findings import Finding
from busdata.wording import ranges

# Two careful outlines of one lesion overlap by about 0.9; another frame shows a slightly different section.
LEAST_DICE = {"identical": 0.8, "copy": 0.8, "same-view": 0.5}
LARGE_GROUP = 16  # different stills or series; twice the largest group in BUSI
MOST_NAMED = 3  # samples that a message lists
RUN_GAP = 8  # unmatched frames that do not end a shared run: re-encoding blurs which of two neighbours is the twin


class _PairedSample(NamedTuple):
    sample_id: str
    dataset: str
    path: str
    label: str  # empty if unknown, as is the next
    patient_id: str
    frame_index: int  # −1 for a still
    unit: str
    shown_by: str  # the sample that makes it redundant, or else itself
    group: int

    @property
    def is_still(self) -> bool:
        return self.unit == self.sample_id

    def finding(self, check: str, message: str, other: "_PairedSample | None" = None) -> Finding:
        return Finding(check, message, self.path, self.sample_id, other.sample_id if other else None, self.dataset)


class _Pair(NamedTuple):
    a: _PairedSample
    b: _PairedSample
    kind: str
    dice: float


def check_duplicates(samples: pd.DataFrame, pairs: pd.DataFrame, redundant: Mapping[str, str]) -> Iterator[Finding]:
    """Report the groups of duplicates, the frames that series share, and where labels, patients or masks disagree.

    `redundant` maps each sample of which another shows nearly all to that one.
    """
    paired = _paired_samples(samples, pairs, redundant)

    pairs_by_units: dict[tuple[str, str], list[_Pair]] = defaultdict(list)
    for a, b, kind, dice in pairs[["a", "b", "kind", "mask_dice"]].to_numpy().tolist():
        first, second = sorted((paired[a], paired[b]), key=lambda sample: sample.unit)
        pairs_by_units[first.unit, second.unit].append(_Pair(first, second, kind, dice))

    examples_by_group: dict[int, list[_Pair]] = defaultdict(list)
    for shared in pairs_by_units.values():
        yield from _check_shared_frames(shared)
        yield from _check_masks(shared)
        example = shared[0]
        examples_by_group[example.a.group].append(example)

    groups: dict[int, list[_PairedSample]] = defaultdict(list)
    for sample in paired.values():
        groups[sample.group].append(sample)
    for number, group in groups.items():
        yield from _check_stills(group)
        yield from _check_conflicts(group, examples_by_group[number])
        yield from _check_size(group)


def _paired_samples(
    samples: pd.DataFrame, pairs: pd.DataFrame, redundant: Mapping[str, str]
) -> dict[str, _PairedSample]:
    """Index by id the samples that are in a pair."""
    shown_by = [redundant.get(sample_id, sample_id) for sample_id in samples["sample_id"].tolist()]
    table = samples.assign(unit=unit_ids(samples), shown_by=shown_by, group=linked_units(samples, pairs))
    is_paired = table["sample_id"].isin([*pairs["a"], *pairs["b"]])
    rows = table.loc[is_paired, list(_PairedSample._fields)]
    rows = rows.fillna({"frame_index": -1, "label": "", "patient_id": ""})
    paired = map(_PairedSample._make, rows.to_numpy().tolist())
    return {sample.sample_id: sample for sample in paired}


def _check_shared_frames(pairs: list[_Pair]) -> Iterator[Finding]:
    """Say which frames two units share, if either is a series. `pairs` are all those between the two."""
    earliest = min(pairs, key=lambda pair: pair.a.frame_index)
    if earliest.a.is_still and earliest.b.is_still:
        return
    first = _describe_frames([pair.a for pair in pairs])
    second = _describe_frames([pair.b for pair in pairs])
    shown = "the same view" if all(pair.kind == "same-view" for pair in pairs) else "frames"
    yield earliest.a.finding("shared-frames", f"{first} and {second} share {shown}.", earliest.b)


def _describe_frames(frames: list[_PairedSample]) -> str:
    unit = frames[0].unit
    if frames[0].is_still:
        return unit
    indexes = {frame.frame_index for frame in frames}
    noun = "frames" if len(indexes) > 1 else "frame"
    return f"{unit} ({noun} {ranges(indexes, RUN_GAP)})"


def _check_masks(pairs: list[_Pair]) -> Iterator[Finding]:
    """Report the worst of the pairs between two units whose masks disagree."""
    conflicts = [pair for pair in pairs if pair.dice < LEAST_DICE[pair.kind]]
    if not conflicts:
        return
    worst = min(conflicts, key=lambda pair: pair.dice)
    shown = "view" if worst.kind == "same-view" else "frame"
    more = f", the lowest of {len(conflicts):,} such frames" if len(conflicts) > 1 else ""
    message = (
        f"{worst.a.sample_id} and {worst.b.sample_id} show the same {shown}, "
        f"but their aligned masks disagree: Dice {worst.dice:.2f}{more}."
    )
    yield worst.a.finding("mask-conflict", message, worst.b)


def _check_stills(group: list[_PairedSample]) -> Iterator[Finding]:
    """Name a group's stills, if it has several."""
    stills = [sample for sample in group if sample.is_still]
    if len(stills) < 2:
        return
    others = ", ".join(still.sample_id for still in stills[1:MOST_NAMED])
    more = f" and {len(stills) - MOST_NAMED:,} more" if len(stills) > MOST_NAMED else ""
    shown = "frame" if len({still.shown_by for still in stills}) == 1 else "view"
    yield stills[0].finding("duplicate", f"{stills[0].unit} shows the same {shown} as {others}{more}.", stills[1])


def _check_conflicts(group: list[_PairedSample], pairs: list[_Pair]) -> Iterator[Finding]:
    """Report a group that has two labels, or two patients."""
    two_labels = _two_that_differ(group, pairs, lambda sample: sample.label)
    if two_labels:
        a, b = two_labels
        message = f"{a.unit} is labelled {a.label}, but its duplicate {b.unit} is {b.label}. Check both."
        yield a.finding("label-conflict", message, b)
    two_patients = _two_that_differ(group, pairs, lambda sample: sample.patient_id)
    if two_patients:
        a, b = two_patients
        message = (
            f"{a.unit} and its duplicate {b.unit} are filed under two patients. Splits keep both patients together. "
            "If they are one person, merge them in the report or in decisions.csv."
        )
        yield a.finding("patient-conflict", message, b)


def _two_that_differ(
    group: list[_PairedSample], pairs: list[_Pair], value: Callable[[_PairedSample], str]
) -> tuple[_PairedSample, _PairedSample] | None:
    """Find two samples whose values are known and differ; two that are paired, if possible."""
    for pair in pairs:
        if value(pair.a) and value(pair.b) and value(pair.a) != value(pair.b):
            return pair.a, pair.b
    known = [sample for sample in group if value(sample)]
    for other in known:
        if value(other) != value(known[0]):
            return known[0], other
    return None


def _check_size(group: list[_PairedSample]) -> Iterator[Finding]:
    """Report a suspiciously large group. A still counts once with those that it makes redundant, as does a series."""
    different = len({sample.shown_by if sample.is_still else sample.unit for sample in group})
    if different >= LARGE_GROUP:
        message = (
            f"{different:,} different images or series are chained into one group with {group[0].unit}. "
            "That is expected of stills from one video or one panorama; otherwise look at its pairs in the report."
        )
        yield group[0].finding("large-group", message)
