"""Leave out each still or series that a kept one is proven to repeat. A video or volume is kept or left out whole."""

import numpy as np
import pandas as pd

from busdata.arrays import Integers
from busdata.duplicates.copies import Copies
from busdata.duplicates.groups import unit_ids
from busdata.duplicates.overlays import Overlays
from busdata.duplicates.pictures import Pictures
from busdata.duplicates.redundancy import replacements
from busdata.splits.assignment import CONFLICT, COPY, MASK_CONFLICT, Assignment
from busdata.splits.conflicts import Annotated, Annotations, Difference, doubtful_samples
from busdata.splits.request import Conflicts

LOSSY = (".jpg", ".jpeg", ".jpe", ".jfif", ".mp4", ".m4v", ".avi", ".mov")


def dedupe(assignment: Assignment, pairs: pd.DataFrame, pictures: Pictures, conflicts: Conflicts) -> None:
    """Exclude each open still or series that a better one replaces, or under "exclude" that a copy contradicts."""
    copies = Copies(assignment.samples, pairs, pictures, thorough=True)
    units = _units(assignment, copies)
    annotations = Annotations(units, doubtful_samples(assignment.samples, pairs), copies)

    reasons: dict[Annotated, tuple[str, str]] = {}  # each with its cause
    if conflicts == "exclude":
        for unit in units:
            contradiction = None if unit.stays else annotations.contradiction(unit)
            if contradiction:
                reasons[unit] = _conflict_reason(contradiction)
    undisputed = [unit for unit in units if unit not in reasons]
    for unit, kept in replacements(undisputed, copies, Overlays(copies)).items():
        reasons[unit] = _copy_reason(kept, annotations.difference(unit, kept))

    by_cause: dict[str, dict[str, str]] = {}
    for unit, (cause, reason) in reasons.items():
        by_cause.setdefault(cause, {}).update(dict.fromkeys(unit.samples, reason))
    for cause, by_sample in by_cause.items():
        assignment.exclude_each(by_sample, cause)


def _conflict_reason(difference: Difference) -> tuple[str, str]:
    copy = f"with that of its copy {difference.other.name}"
    if difference.label:
        return "with conflicting labels", f"{CONFLICT} {copy}, which is {difference.label}. Relabel one of them."
    return "with conflicting masks", f"{MASK_CONFLICT} {copy}: Dice {difference.dice:.2f}. Keep one of them."


def _copy_reason(kept: Annotated, difference: Difference | None) -> tuple[str, str]:
    reason = f"{COPY} {kept.name}, which is preferred"
    if difference is None:
        return "as copies", f"{reason}."
    how = f"it is {difference.label}" if difference.label else f"their masks disagree: Dice {difference.dice:.2f}"
    return "as copies with another label or mask", f"{reason}, although {how}."


def _units(assignment: Assignment, copies: Copies) -> list[Annotated]:
    """The stills and series that are not excluded and have a copy of some frame."""
    rows = assignment.samples.assign(stays=assignment.placed | assignment.kept_by_user)
    rows = rows[~assignment.excluded]
    rows = rows.assign(unit=unit_ids(rows))
    has_copy = rows["sample_id"].isin(copies.paired)
    rows = rows[rows["unit"].isin(rows["unit"][has_copy])]
    rows = rows.assign(
        grade=_grades(rows),
        labelled=rows["label"].notna(),
        pixels=rows["height"] * rows["width"],
        lossless=~rows["path"].str.lower().str.endswith(LOSSY),
    )
    qualities = rows.groupby("unit").agg({"stays": "any", "labelled": "any", "pixels": "max", "lossless": "all"})
    units = {name: Annotated(name, {}, *quality) for name, *quality in qualities.itertuples()}
    frames = rows[["unit", "sample_id", "grade", "label", "mask_hash"]].fillna({"label": "", "mask_hash": ""})
    for name, sample_id, grade, label, mask_hash in frames.to_numpy().tolist():
        unit, frame = units[name], copies.frame_of[sample_id]
        unit.samples.append(sample_id)
        unit.grades[frame] = max(grade, unit.grades.get(frame, 0))
        if label:
            unit.labels[frame] = label
        if mask_hash:
            unit.masks[frame] = mask_hash
    return list(units.values())


def _grades(rows: pd.DataFrame) -> Integers:
    """Grade each annotation: 0 for none, 1 for one that marks nothing, 2 for boxes and 3 for a lesion's mask."""
    annotated = rows["supervision"] != "none"
    marked = annotated & (rows["boxes"].map(len, na_action="ignore") > 0)
    masked = marked & (rows["supervision"] == "mask")
    return np.select([masked, marked, annotated], [3, 2, 1], 0)
