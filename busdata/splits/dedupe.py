"""Keeping the best of each set of copies. A video or volume is kept or left out whole."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
import pandas as pd

from busdata.arrays import Affine, Floats, Grey, Integers
from busdata.duplicates.fingerprint import scaling
from busdata.duplicates.groups import REDUNDANT_KINDS, copy_sets, unit_ids
from busdata.duplicates.verify import warp
from busdata.media.pixels import resize
from busdata.parallel import each
from busdata.splits.assignment import CONFLICT, COPY, EXCLUDED, Assignment
from busdata.splits.request import Conflicts

LOSSY = (".jpg", ".jpeg", ".jpe", ".jfif", ".mp4", ".m4v", ".avi", ".mov")

STROKE = np.ones((7, 7), np.uint8)  # wider than any stroke in a preview
MARGIN = np.ones((15, 15), np.uint8)  # a crop's edge cuts bright bands into what look like strokes
LEEWAY = np.ones((5, 5), np.uint8)  # the error of an alignment
SHARPER = 1.5  # a stroke that both copies have may be this much brighter in one
RISE = 30  # grey levels by which a stroke outshines even that
LEAST_MARKS = 20  # pixels; of 104 real pairs with the same overlays 103 differ by 10 or fewer, and a caption by 470


@dataclass(eq=False)
class _Unit:
    """A still or a whole series. Its frames are known by their sets of copies."""

    name: str
    settled: bool  # already in a part, where it stays
    quality: tuple[bool, float, int, bool]  # labelled, share without overlays, pixels, lossless
    samples: list[str] = field(default_factory=list)
    grades: dict[int, int] = field(default_factory=dict)
    labels: dict[int, str] = field(default_factory=dict)

    @property
    def rank(self) -> tuple[object, ...]:
        return self.settled, len(self.grades), sum(self.grades.values()), *self.quality

    def replaces(self, other: "_Unit") -> bool:
        """Whether it has a copy of every frame of the other, annotated as well."""
        return all(self.grades.get(frame, -1) >= grade for frame, grade in other.grades.items())

    def contradiction(self, other: "_Unit") -> str | None:
        """Its own label, if it has a copy of every frame of the other and labels one differently."""
        differing = (self.labels[at] for at, label in other.labels.items() if self.labels.get(at, label) != label)
        return next(differing, None) if other.grades.keys() <= self.grades.keys() else None


def dedupe(assignment: Assignment, pairs: pd.DataFrame, preview: Callable[[str], Grey], conflicts: Conflicts) -> None:
    """Exclude each open still or series that a better one replaces. `preview` gives a small picture by pixel hash."""
    units = _units(assignment, pairs, preview)
    disputed = _disputed(units) if conflicts == "exclude" else {}
    replaced = _replaced([unit for unit in units if unit not in disputed])
    for cause, reasons in {"with conflicting labels": disputed, "as copies": replaced}.items():
        assignment.exclude_each({sample: reason for unit, reason in reasons.items() for sample in unit.samples}, cause)


def _replaced(units: list[_Unit]) -> dict[_Unit, str]:
    reasons = {}
    kept: dict[int, list[_Unit]] = defaultdict(list)
    for unit in sorted(units, key=lambda unit: unit.rank, reverse=True):
        better = next((other for other in kept[min(unit.grades)] if other.replaces(unit)), None)
        if better and not unit.settled:
            reasons[unit] = f"{COPY} {better.name}, which is preferred."
            continue
        for frame in unit.grades:
            kept[frame].append(unit)
    return reasons


def _disputed(units: list[_Unit]) -> dict[_Unit, str]:
    holders: dict[int, dict[str, list[_Unit]]] = defaultdict(lambda: defaultdict(list))
    for unit in units:
        for frame, label in unit.labels.items():
            holders[frame][label].append(unit)

    def dispute(unit: _Unit) -> str | None:
        rivals = (
            other
            for frame, own in unit.labels.items()
            for label, others in holders[frame].items()
            if label != own
            for other in others
        )
        for other in rivals:
            if other is not unit and (label := other.contradiction(unit)):
                return f"{CONFLICT} with that of its copy {other.name}, which is {label}. Relabel one of them."
        return None

    return {unit: reason for unit in units if not unit.settled and (reason := dispute(unit))}


def _units(assignment: Assignment, pairs: pd.DataFrame, preview: Callable[[str], Grey]) -> list[_Unit]:
    """Those that are not excluded and share a frame with another."""
    rows = assignment.samples.assign(frame=copy_sets(assignment.samples, pairs), settled=assignment.placed)[
        assignment.place != EXCLUDED
    ]
    rows = rows.assign(unit=unit_ids(rows))
    shared = rows.drop_duplicates(["frame", "unit"]).duplicated("frame", keep=False)
    rows = rows[rows["unit"].isin(rows["unit"][shared.index[shared]])]
    rows = rows.assign(
        grade=_grades(rows),
        clean=~rows["pixel_hash"].isin(overlaid(assignment.samples, pairs, preview)),
        pixels=rows["height"] * rows["width"],
        lossless=~rows["path"].str.lower().str.endswith(LOSSY),
        labelled=rows["label"].notna(),
    )
    whole = rows.groupby("unit").agg(
        {"settled": "any", "labelled": "any", "clean": "mean", "pixels": "max", "lossless": "all"}
    )
    units = {name: _Unit(name, settled, tuple(rest)) for name, settled, *rest in whole.itertuples()}
    frames = rows[["unit", "sample_id", "frame", "grade", "label"]].fillna({"label": ""})
    for name, sample, frame, grade, label in frames.to_numpy().tolist():
        unit = units[name]
        unit.samples.append(sample)
        unit.grades[frame] = max(grade, unit.grades.get(frame, 0))
        if label:
            unit.labels[frame] = label
    return list(units.values())


def _grades(rows: pd.DataFrame) -> Integers:
    """From no annotation, over one that marks nothing and boxes, up to a lesion's mask."""
    annotated = rows["supervision"] != "none"
    marked = annotated & (rows["boxes"].map(len, na_action="ignore") > 0)
    return np.select([marked & (rows["supervision"] == "mask"), marked, annotated], [3, 2, 1], 0)


def overlaid(samples: pd.DataFrame, pairs: pd.DataFrame, preview: Callable[[str], Grey]) -> set[str]:
    """The pixel hashes of the frames that show bright strokes where one of their copies has none."""
    frames = samples.set_index("sample_id")[["pixel_hash", "width", "height"]]
    copies = pairs[pairs["kind"].isin(REDUNDANT_KINDS) & pairs["transform"].notna()]
    ends = zip(*(frames.loc[copies[end]].to_numpy().tolist() for end in "ab"), copies["transform"], strict=True)

    def marked(pair: tuple[list[Any], list[Any], Floats]) -> str | None:
        (a, *a_size), (b, *b_size), transform = pair
        first, second = preview(a), preview(b)
        a_to_b = np.vstack([transform.reshape(2, 3), [0, 0, 1]])
        from_first, to_second = scaling(first.shape[::-1], tuple(a_size)), scaling(tuple(b_size), second.shape[::-1])
        lead = _lead(first, second, to_second @ a_to_b @ from_first)
        return None if abs(lead) < LEAST_MARKS else a if lead > 0 else b

    different = [pair for pair in ends if pair[0][0] != pair[1][0]]
    return {frame for frame in each(marked, different, "Looking for overlays", batch=32) if frame}


def _lead(a: Grey, b: Grey, a_to_b: Affine) -> int:
    """How many more pixels of strokes `a` has than `b`, over what both show and at the coarser one's scale."""
    zoom = np.sqrt(abs(np.linalg.det(a_to_b)))
    if zoom < 0.999:
        return -_lead(b, a, np.linalg.inv(a_to_b))
    size = round(b.shape[1] / zoom), round(b.shape[0] / zoom)
    to_small = scaling(b.shape[::-1], size) @ a_to_b
    shown = warp(np.ones(size[::-1], np.uint8), to_small, a.shape, nearest=True)
    seen = cv2.erode(shown, MARGIN, borderValue=(0,)) > 0
    first, second = (cv2.morphologyEx(one, cv2.MORPH_TOPHAT, STROKE) for one in (a, resize(b, size)))
    aligned = first, warp(second, to_small, a.shape, nearest=True)
    first, second = (cv2.GaussianBlur(one, (3, 3), 0.7) for one in aligned)
    return _outshining(first, second, seen) - _outshining(second, first, seen)


def _outshining(strokes: Grey, others: Grey, seen: Grey) -> int:
    return int(np.count_nonzero(seen & (strokes - SHARPER * cv2.dilate(others, LEEWAY) > RISE)))
