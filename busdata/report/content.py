"""What the report is made from: an audit's tables, and the same as plain rows in the order of reading."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from busdata.duplicates.groups import linked_units, unit_ids
from busdata.findings import SEVERITIES
from busdata.priors.stored import PriorPicture
from busdata.report.groups import RANKS, Group, RowDict, gather_groups
from busdata.wording import counted, ranges

SAMPLE_COLUMNS = (
    "sample_id",
    "dataset",
    "path",
    "label",
    "patient_id",
    "width",
    "height",
    "pixel_hash",
    "mask_hash",
    "supervision",
    "boxes",
    "unit",
    "frame",
    "linked",
)
PAIR_COLUMNS = ("a", "b", "kind", "score", "transform", "overlap", "mask_dice")
FINDING_COLUMNS = ("check", "severity", "dataset", "path", "sample_id", "other_id", "message")


@dataclass(frozen=True)
class Content:
    """An audit's tables, as in `busdata.store.schemas`, and the means to picture its samples by id."""

    samples: pd.DataFrame
    pairs: pd.DataFrame
    groups: pd.DataFrame
    findings: pd.DataFrame
    method: str  # "default", or "phash", which certifies nothing and has no transforms
    random_leak: float  # the share of a random 80/20 split's test images that would have a duplicate in training
    random_leak_with_patients: float  # likewise, counting another image of the same patient too
    redundant: int  # samples of which another shows nearly all
    preview: Callable[[str], bytes]  # a grey JPEG of the whole frame; asked only of samples with a pixel_hash
    outlines: Callable[[str], list[NDArray[Any]]]  # the lesions' contours, each (n, 2): x, y in the frame's pixels
    decisions: pd.DataFrame | None = None  # as `busdata.decisions.tracing.decision_table` gives them
    priors: Sequence[PriorPicture] = ()


@dataclass(frozen=True)
class AuditRows:
    """The tables of a `Content` as plain rows. A unit is a still, or a whole video or volume."""

    samples: dict[str, RowDict]  # each with its `unit`, and its `frame` number, which is None for a still
    units: dict[str, list[RowDict]]  # the samples of each
    series: set[str]  # the units that are no stills
    groups: list[Group]
    findings: list[RowDict]  # all but the one that only announces each group
    ungrouped_findings: list[RowDict]
    decisions: list[Any]


def audit_rows(content: Content) -> AuditRows:
    """Turn the tables into plain rows, and gather their pairs and findings into groups."""
    samples = _samples(content)
    units = defaultdict(list)
    for sample in samples.values():
        units[sample["unit"]].append(sample)
    series = {unit for unit, frames in units.items() if frames[0]["frame"] is not None}

    findings = [row for row in plain_rows(content.findings, FINDING_COLUMNS) if row["check"] != "duplicate"]
    findings = _merge_by_series(findings, samples)
    findings.sort(key=lambda row: (SEVERITIES.index(row["severity"]), RANKS[row["check"]]))

    numbers = dict(zip(content.groups["sample_id"].tolist(), content.groups["duplicate_group"].tolist(), strict=True))
    groups, ungrouped = gather_groups(samples, plain_rows(content.pairs, PAIR_COLUMNS), findings, numbers)
    decisions = [] if content.decisions is None else content.decisions.to_dict("records")
    return AuditRows(samples, dict(units), series, groups, findings, ungrouped, decisions)


def plain_rows(table: pd.DataFrame, columns: tuple[str, ...]) -> list[RowDict]:
    """List a table's rows in Python's own values, with None for every kind of null."""
    cells = []
    for column in columns:
        values = table[column].to_numpy(dtype=object, copy=True)
        values[pd.isna(values)] = None
        cells.append(values.tolist())
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def _samples(content: Content) -> dict[str, RowDict]:
    """Index the samples by id. Those whose units are joined by pairs share a number, `linked`."""
    table = content.samples.assign(unit=unit_ids(content.samples), linked=linked_units(content.samples, content.pairs))
    in_series = table["unit"] != table["sample_id"]
    table["frame"] = table["frame_index"].astype("Int64").where(in_series)
    return {row["sample_id"]: row for row in plain_rows(table, SAMPLE_COLUMNS)}


def _merge_by_series(findings: list[RowDict], samples: dict[str, RowDict]) -> list[RowDict]:
    """Make one finding, about the earliest frame, of what one check says of several frames of a series."""
    merged = []
    by_series: dict[tuple[str, str], dict[int, list[RowDict]]] = defaultdict(dict)
    for finding in findings:
        sample = samples.get(finding["sample_id"])
        if sample and sample["frame"] is not None and not finding["other_id"]:
            by_frame = by_series[sample["unit"], finding["check"]]
            by_frame.setdefault(sample["frame"], []).append(finding)
        else:
            merged.append(finding)
    for by_frame in by_series.values():
        first, *later = sorted(by_frame)
        more = f" Likewise {counted(len(later), 'more frame')} of its series: {ranges(later)}." if later else ""
        for finding in by_frame[first]:
            merged.append(finding | {"message": finding["message"] + more})
    return merged
