"""Write the frames, groups, findings and decisions as the report's script reads them.

The script has one list of frames, and everything else refers to a frame by its position in that list.
"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from busdata.decisions.sheet import COLUMNS
from busdata.decisions.targets import TargetIndex
from busdata.findings import CHECKS
from busdata.report.content import AuditRows, Content
from busdata.report.groups import Group, Link, RowDict, named_by
from busdata.report.pictures import fit_pictures
from busdata.spreadsheet import FORMULA

FRAMES_PER_PAGE = 6  # of one group
OUTLINE_TOLERANCE = 1 / 500  # of the frame's longer side, which is under one pixel on the page

Json = dict[str, Any]


@dataclass(frozen=True)
class ScriptData:
    data: Json  # `audit` in assets/elements.js
    pictures: list[bytes]
    left_out: int  # the pictures for which the budget had no room


def script_data(rows: AuditRows, content: Content) -> ScriptData:
    """Gather the data and the pictures of the samples that the page can show."""
    sample_ids = list(dict.fromkeys(_shown_samples(rows) + _decided_samples(rows)))
    samples = [rows.samples[sample_id] for sample_id in sample_ids]
    positions = {sample_id: position for position, sample_id in enumerate(sample_ids)}

    # Identical frames share one picture.
    by_pixels = {sample["pixel_hash"]: sample["sample_id"] for sample in samples if sample["pixel_hash"]}
    pictures = fit_pictures(list(by_pixels.values()), content.preview)
    picture_of = dict(zip(by_pixels, range(len(pictures)), strict=False))

    data = {
        "framesPerPage": FRAMES_PER_PAGE,
        "aligned": content.method != "phash",
        "checks": {name: {"title": check.title, "severity": check.severity} for name, check in CHECKS.items()},
        "frames": [_frame(sample, picture_of.get(sample["pixel_hash"]), content) for sample in samples],
        "groups": [_group(group, rows, positions) for group in rows.groups],
        "findings": [_finding(finding, positions) for finding in rows.ungrouped_findings],
        "columns": COLUMNS,
        "formula": FORMULA,
        "pixelsCells": _pixels_cells(samples, content),
        "decisions": rows.decisions,
    }
    return ScriptData(data, pictures, left_out=len(by_pixels) - len(pictures))


def _shown_samples(rows: AuditRows) -> list[str]:
    """List the samples of the groups and findings. Those that a reader meets first lead, and keep sharp pictures."""
    first, later = [], []
    for group in rows.groups:
        first += group.members[:FRAMES_PER_PAGE]
        later += group.members[FRAMES_PER_PAGE:]
    for finding in rows.ungrouped_findings:
        first += [sample_id for sample_id in named_by(finding) if sample_id in rows.samples]
    return first + later


def _decided_samples(rows: AuditRows) -> list[str]:
    """Choose a sample to picture each target of a standing decision: for a series, its middle frame."""
    chosen = []
    for decision in rows.decisions:
        if decision["undone"]:
            continue
        for name in (decision["sample"], decision["other"]):
            if name in rows.samples:
                chosen.append(name)
            elif name in rows.units:
                frames = sorted(rows.units[name], key=lambda sample: sample["frame"])
                chosen.append(frames[len(frames) // 2]["sample_id"])
    return chosen


def _pixels_cells(samples: list[RowDict], content: Content) -> list[tuple[str, str]]:
    """Pair each still and series with the cell by which a new decision will name its pixels."""
    index = TargetIndex(content.samples)
    units = dict.fromkeys(sample["unit"] for sample in samples)
    return [(unit, index.reference(unit).pixels_cell) for unit in units]


def _frame(sample: RowDict, picture: int | None, content: Content) -> Json:
    in_series = {} if sample["frame"] is None else {"unit": sample["unit"], "frame": sample["frame"]}
    return {
        "id": sample["sample_id"],
        "dataset": sample["dataset"],
        **in_series,
        "label": sample["label"],
        "patient": sample["patient_id"],
        "width": sample["width"],
        "height": sample["height"],
        "picture": picture,
        "outlines": [] if picture is None else _outlines(sample, content),
    }


def _outlines(sample: RowDict, content: Content) -> list[list[int]]:
    """Outline the sample's boxes or lesions, each as x, y, x, y and so on."""
    outlines = []
    if sample["supervision"] == "box":
        corners = np.reshape(list(sample["boxes"]), (-1, 4)).astype(int) - (0, 0, 1, 1)
        for left, top, right, bottom in corners.tolist():
            outlines.append([left, top, right, top, right, bottom, left, bottom])
    else:
        tolerance = OUTLINE_TOLERANCE * max(sample["width"], sample["height"])
        for contour in content.outlines(sample["sample_id"]):
            polygon = cv2.approxPolyDP(np.rint(contour).astype(np.int32), tolerance, closed=True)
            outlines.append(polygon.ravel().tolist())
    return outlines


def _group(group: Group, rows: AuditRows, positions: dict[str, int]) -> Json:
    """Write a group with its pairs or, where it has a series, with the units and links of its timeline."""
    written = {
        "number": group.number,
        "frames": [positions[member] for member in group.members],
        "kinds": sorted({pair["kind"] for pair in group.pairs}),
        "findings": [_finding(finding, positions) for finding in group.findings],
    }
    if group.links:
        lanes = {unit: lane for lane, unit in enumerate(group.units)}
        written["units"] = [_unit(rows.units[unit]) for unit in group.units]
        written["links"] = [_link(link, lanes, positions) for link in group.links]
    else:
        written["pairs"] = [_pair(pair, positions) for pair in group.pairs]
    return written


def _unit(samples: list[RowDict]) -> Json:
    numbers = [sample["frame"] for sample in samples]
    labels = {sample["label"] for sample in samples} - {None}
    return {
        "name": samples[0]["unit"],
        "label": ", ".join(sorted(labels)) or None,
        "patient": samples[0]["patient_id"],
        "length": len(samples),
        "first": min(numbers),
        "last": max(numbers),
    }


def _link(link: Link, lanes: dict[str, int], positions: dict[str, int]) -> Json:
    return {
        "a": lanes[link.a],
        "b": lanes[link.b],
        "stretches": link.stretches,
        "identical": link.identical,
        "pairs": [_pair(pair, positions) for pair in link.examples],
    }


def _pair(pair: RowDict, positions: dict[str, int]) -> Json:
    transform = pair["transform"]
    written = {
        "a": positions[pair["a"]],
        "b": positions[pair["b"]],
        "kind": pair["kind"],
        "transform": None if transform is None else np.round(transform, 5).tolist(),
    }
    for measure in ("score", "overlap", "mask_dice"):
        written[measure] = None if pair[measure] is None else round(pair[measure], 3)
    return written


def _finding(finding: RowDict, positions: dict[str, int]) -> Json:
    return {
        "check": finding["check"],
        "message": finding["message"],
        "place": "/".join(filter(None, (finding["dataset"], finding["path"]))),
        "frames": [positions[sample_id] for sample_id in named_by(finding) if sample_id in positions],
    }
