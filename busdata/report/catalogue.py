"""The frames, groups and findings as the page's script reads them, with frames referred to by their place."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from busdata.findings import CHECKS
from busdata.report.content import Content, Row
from busdata.report.decided import decided_samples, decision_data
from busdata.report.pictures import fit_pictures
from busdata.report.rows import Group, Rows, named_by
from busdata.report.timeline import Link

FRAMES_PER_PAGE = 6  # of one group
OUTLINE_TOLERANCE = 1 / 500  # of the frame's longer side, which is under one pixel on the page


@dataclass(frozen=True)
class Catalogue:
    data: dict[str, Any]
    pictures: list[bytes]
    left_out: int  # the pictures for which the budget had no room


def catalogue(rows: Rows, content: Content) -> Catalogue:
    samples = [rows.samples[sample_id] for sample_id in dict.fromkeys([*_shown(rows), *decided_samples(rows, content)])]
    places = {sample["sample_id"]: place for place, sample in enumerate(samples)}
    # Identical frames share one picture.
    alike = {sample["pixel_hash"]: sample["sample_id"] for sample in samples if sample["pixel_hash"]}
    pictures = fit_pictures(list(alike.values()), content.preview)
    picture_of = dict(zip(alike, range(len(pictures)), strict=False))
    data = {
        "framesPerPage": FRAMES_PER_PAGE,
        "aligned": content.method != "phash",
        "checks": {name: {"title": check.title, "severity": check.severity} for name, check in CHECKS.items()},
        "frames": [_frame(sample, picture_of.get(sample["pixel_hash"]), content) for sample in samples],
        "groups": [_group(group, rows, places) for group in rows.groups],
        "findings": [_finding(finding, places) for finding in rows.loose_findings],
        **decision_data(samples, content),
    }
    return Catalogue(data, pictures, len(alike) - len(pictures))


def _shown(rows: Rows) -> list[str]:
    """The samples on the page, those that a reader meets first leading."""
    first = [member for group in rows.groups for member in group.members[:FRAMES_PER_PAGE]]
    named = [sample for finding in rows.loose_findings for sample in named_by(finding) if sample in rows.samples]
    later = [member for group in rows.groups for member in group.members[FRAMES_PER_PAGE:]]
    return list(dict.fromkeys([*first, *named, *later]))


def _frame(sample: Row, picture: int | None, content: Content) -> Row:
    return {
        "id": sample["sample_id"],
        "dataset": sample["dataset"],
        **({} if sample["frame"] is None else {"unit": sample["unit"], "frame": sample["frame"]}),
        "label": sample["label"],
        "patient": sample["patient_id"],
        "width": sample["width"],
        "height": sample["height"],
        "picture": picture,
        "outlines": [] if picture is None else _outlines(sample, content),
    }


def _outlines(sample: Row, content: Content) -> list[list[int]]:
    """Each as x, y, x, y and so on."""
    if sample["supervision"] == "box":
        corners = np.reshape(list(sample["boxes"]), (-1, 4)).astype(int) - (0, 0, 1, 1)
        return [[left, top, right, top, right, bottom, left, bottom] for left, top, right, bottom in corners.tolist()]
    tolerance = OUTLINE_TOLERANCE * max(sample["width"], sample["height"])
    contours = (np.rint(contour).astype(np.int32) for contour in content.outlines(sample["sample_id"]))
    return [cv2.approxPolyDP(contour, tolerance, closed=True).ravel().tolist() for contour in contours]


def _group(group: Group, rows: Rows, places: dict[str, int]) -> Row:
    return {
        "number": group.number,
        "frames": [places[member] for member in group.members],
        "kinds": sorted({pair["kind"] for pair in group.pairs}),
        "findings": [_finding(finding, places) for finding in group.findings],
        **(_timeline(group, rows, places) if group.links else {"pairs": [_pair(pair, places) for pair in group.pairs]}),
    }


def _timeline(group: Group, rows: Rows, places: dict[str, int]) -> Row:
    lanes = {unit: lane for lane, unit in enumerate(group.units)}
    return {
        "units": [_unit(rows.units[unit]) for unit in group.units],
        "links": [_link(link, lanes, places) for link in group.links],
    }


def _unit(samples: list[Row]) -> Row:
    numbers = [sample["frame"] for sample in samples]
    return {
        "name": samples[0]["unit"],
        "label": ", ".join(sorted({sample["label"] for sample in samples} - {None})) or None,
        "patient": samples[0]["patient_id"],
        "length": len(samples),
        "first": min(numbers),
        "last": max(numbers),
    }


def _link(link: Link, lanes: dict[str, int], places: dict[str, int]) -> Row:
    return {
        "a": lanes[link.a],
        "b": lanes[link.b],
        "stretches": link.stretches,
        "identical": link.identical,
        "pairs": [_pair(pair, places) for pair in link.examples],
    }


def _pair(pair: Row, places: dict[str, int]) -> Row:
    transform = pair["transform"]
    return {
        "a": places[pair["a"]],
        "b": places[pair["b"]],
        "kind": pair["kind"],
        "transform": None if transform is None else np.round(transform, 5).tolist(),
        **{name: pair[name] and round(pair[name], 3) for name in ("score", "overlap", "mask_dice")},
    }


def _finding(finding: Row, places: dict[str, int]) -> Row:
    return {
        "check": finding["check"],
        "message": finding["message"],
        "place": "/".join(filter(None, (finding["dataset"], finding["path"]))),
        "frames": [places[sample] for sample in named_by(finding) if sample in places],
    }
