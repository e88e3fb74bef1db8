"""Keep the best of each set of copies. A video or volume is kept or left out whole."""

from collections import defaultdict
from collections.abc import Callable, Iterator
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
from busdata.splits.assignment import CONFLICT, COPY, Assignment
from busdata.splits.request import Conflicts

LOSSY = (".jpg", ".jpeg", ".jpe", ".jfif", ".mp4", ".m4v", ".avi", ".mov")

# Telling which of two copies has calipers or lettering drawn over it.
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
    placed: bool  # already in a part, where it stays
    quality: tuple[bool, float, int, bool]  # labelled, share without overlays, pixels, lossless
    samples: list[str] = field(default_factory=list)
    grades: dict[int, int] = field(default_factory=dict)  # of each frame's annotation
    labels: dict[int, str] = field(default_factory=dict)  # by frame

    @property
    def rank(self) -> tuple[object, ...]:
        """Higher for the unit that is better to keep."""
        return self.placed, len(self.grades), sum(self.grades.values()), *self.quality

    def replaces(self, other: "_Unit") -> bool:
        """Whether it has a copy of every frame of the other, annotated as well."""
        return all(self.grades.get(frame, -1) >= grade for frame, grade in other.grades.items())

    def contradiction(self, other: "_Unit") -> str | None:
        """Its own label, if it has a copy of every frame of the other and labels one differently."""
        if not other.grades.keys() <= self.grades.keys():
            return None
        for frame, label in other.labels.items():
            if frame in self.labels and self.labels[frame] != label:
                return self.labels[frame]
        return None


def dedupe(assignment: Assignment, pairs: pd.DataFrame, preview: Callable[[str], Grey], conflicts: Conflicts) -> None:
    """Exclude each open still or series that a better one replaces. `preview` gives a small picture by pixel hash."""
    units = _units(assignment, pairs, preview)
    conflicting = _conflicting(units) if conflicts == "exclude" else {}
    replaced = _replaced([unit for unit in units if unit not in conflicting])
    assignment.exclude_each(_by_sample(conflicting), "with conflicting labels")
    assignment.exclude_each(_by_sample(replaced), "as copies")


def _by_sample(reasons: dict[_Unit, str]) -> dict[str, str]:
    by_sample = {}
    for unit, reason in reasons.items():
        by_sample.update(dict.fromkeys(unit.samples, reason))
    return by_sample


def _replaced(units: list[_Unit]) -> dict[_Unit, str]:
    """The units that a better one replaces, each with its reason."""
    reasons = {}
    kept_by_frame: dict[int, list[_Unit]] = defaultdict(list)
    for unit in sorted(units, key=lambda unit: unit.rank, reverse=True):
        candidates = kept_by_frame[min(unit.grades)]
        better = next((other for other in candidates if other.replaces(unit)), None)
        if better and not unit.placed:
            reasons[unit] = f"{COPY} {better.name}, which is preferred."
            continue
        for frame in unit.grades:
            kept_by_frame[frame].append(unit)
    return reasons


def _conflicting(units: list[_Unit]) -> dict[_Unit, str]:
    """The open units whose label a copy contradicts, each with its reason."""
    by_frame_and_label: dict[int, dict[str, list[_Unit]]] = defaultdict(lambda: defaultdict(list))
    for unit in units:
        for frame, label in unit.labels.items():
            by_frame_and_label[frame][label].append(unit)

    def labelled_otherwise(unit: _Unit) -> Iterator[_Unit]:
        for frame, own_label in unit.labels.items():
            for label, others in by_frame_and_label[frame].items():
                if label != own_label:
                    yield from others

    reasons = {}
    for unit in units:
        if unit.placed:
            continue
        for other in labelled_otherwise(unit):
            theirs = other.contradiction(unit)
            if theirs:
                reasons[unit] = (
                    f"{CONFLICT} with that of its copy {other.name}, which is {theirs}. Relabel one of them."
                )
                break
    return reasons


def _units(assignment: Assignment, pairs: pd.DataFrame, preview: Callable[[str], Grey]) -> list[_Unit]:
    """The stills and series that are not excluded and share a frame with another."""
    rows = assignment.samples.assign(frame=copy_sets(assignment.samples, pairs), placed=assignment.placed)
    rows = rows[~assignment.excluded]
    rows = rows.assign(unit=unit_ids(rows))
    frames_of_units = rows.drop_duplicates(["frame", "unit"])
    sharing = frames_of_units["unit"][frames_of_units.duplicated("frame", keep=False)]
    rows = rows[rows["unit"].isin(sharing)]
    rows = rows.assign(
        grade=_grades(rows),
        clean=~rows["pixel_hash"].isin(_overlaid(assignment.samples, pairs, preview)),
        pixels=rows["height"] * rows["width"],
        lossless=~rows["path"].str.lower().str.endswith(LOSSY),
        labelled=rows["label"].notna(),
    )
    qualities = rows.groupby("unit").agg(
        {"placed": "any", "labelled": "any", "clean": "mean", "pixels": "max", "lossless": "all"}
    )
    units = {name: _Unit(name, placed, tuple(quality)) for name, placed, *quality in qualities.itertuples()}
    frames = rows[["unit", "sample_id", "frame", "grade", "label"]].fillna({"label": ""})
    for name, sample, frame, grade, label in frames.to_numpy().tolist():
        unit = units[name]
        unit.samples.append(sample)
        unit.grades[frame] = max(grade, unit.grades.get(frame, 0))
        if label:
            unit.labels[frame] = label
    return list(units.values())


def _grades(rows: pd.DataFrame) -> Integers:
    """Grade each annotation: 0 for none, 1 for one that marks nothing, 2 for boxes and 3 for a lesion's mask."""
    annotated = rows["supervision"] != "none"
    marked = annotated & (rows["boxes"].map(len, na_action="ignore") > 0)
    masked = marked & (rows["supervision"] == "mask")
    return np.select([masked, marked, annotated], [3, 2, 1], 0)


def _overlaid(samples: pd.DataFrame, pairs: pd.DataFrame, preview: Callable[[str], Grey]) -> set[str]:
    """The pixel hashes of the frames that show bright strokes, such as calipers, where one of their copies has none."""
    frames = samples.set_index("sample_id")[["pixel_hash", "width", "height"]]
    copies = pairs[pairs["kind"].isin(REDUNDANT_KINDS) & pairs["transform"].notna()]
    a_frames = frames.loc[copies["a"]].to_numpy().tolist()
    b_frames = frames.loc[copies["b"]].to_numpy().tolist()
    aligned = zip(a_frames, b_frames, copies["transform"], strict=True)
    different = [(a, b, transform) for a, b, transform in aligned if a[0] != b[0]]

    def marked(pair: tuple[list[Any], list[Any], Floats]) -> str | None:
        (a, *a_size), (b, *b_size), transform = pair
        a_preview, b_preview = preview(a), preview(b)
        from_a_preview = scaling(a_preview.shape[::-1], tuple(a_size))
        a_to_b = np.vstack([transform.reshape(2, 3), [0, 0, 1]])
        to_b_preview = scaling(tuple(b_size), b_preview.shape[::-1])
        extra = _extra_strokes(a_preview, b_preview, to_b_preview @ a_to_b @ from_a_preview)
        if abs(extra) < LEAST_MARKS:
            return None
        return str(a if extra > 0 else b)

    return {frame for frame in each(marked, different, "Looking for overlays", batch=32) if frame}


def _extra_strokes(a: Grey, b: Grey, a_to_b: Affine) -> int:
    """How many more pixels of strokes `a` has than `b`, over what both show and at the coarser one's scale."""
    zoom = np.sqrt(abs(np.linalg.det(a_to_b)))
    if zoom < 0.999:
        return -_extra_strokes(b, a, np.linalg.inv(a_to_b))
    size = round(b.shape[1] / zoom), round(b.shape[0] / zoom)
    a_to_small_b = scaling(b.shape[::-1], size) @ a_to_b
    shown_by_b = warp(np.ones(size[::-1], np.uint8), a_to_small_b, a.shape, nearest=True)
    in_both = cv2.erode(shown_by_b, MARGIN, borderValue=(0,)) > 0

    a_strokes = cv2.morphologyEx(a, cv2.MORPH_TOPHAT, STROKE)
    b_strokes = cv2.morphologyEx(resize(b, size), cv2.MORPH_TOPHAT, STROKE)
    b_strokes = warp(b_strokes, a_to_small_b, a.shape, nearest=True)
    a_strokes = cv2.GaussianBlur(a_strokes, (3, 3), 0.7)
    b_strokes = cv2.GaussianBlur(b_strokes, (3, 3), 0.7)
    return _brighter_pixels(a_strokes, b_strokes, in_both) - _brighter_pixels(b_strokes, a_strokes, in_both)


def _brighter_pixels(strokes: Grey, others: Grey, inside: Grey) -> int:
    """Count the pixels of `strokes` that nothing nearby in `others` accounts for."""
    allowed = SHARPER * cv2.dilate(others, LEEWAY)
    return int(np.count_nonzero(inside & (strokes - allowed > RISE)))
