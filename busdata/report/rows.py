"""An audit's tables as plain rows, gathered into groups in the order in which they should be read."""

from collections import defaultdict
from dataclasses import dataclass, field

import pandas as pd

from busdata.duplicates.groups import linked_units, unit_ids
from busdata.findings import CHECKS, SEVERITIES
from busdata.report.content import Content, Row
from busdata.report.timeline import Link, links_of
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
CONFLICTS = ("label-conflict", "patient-conflict", "mask-conflict")
RANKS = {check: rank for rank, check in enumerate(dict.fromkeys([*CONFLICTS, *CHECKS]))}


@dataclass
class Group:
    """The stills and whole series that pairs join."""

    number: int  # the duplicate_group of one of its pairs
    units: list[str] = field(default_factory=list)
    members: list[str] = field(default_factory=list)  # the samples to picture
    pairs: list[Row] = field(default_factory=list)
    findings: list[Row] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)  # only where it has a series


@dataclass(frozen=True)
class Rows:
    samples: dict[str, Row]  # each with its `unit`, and its `frame` number, which is None for a still
    units: dict[str, list[Row]]  # the samples of each still and series
    groups: list[Group]
    findings: list[Row]  # all but the one that only announces each group
    loose_findings: list[Row]  # those in no group

    @property
    def series(self) -> set[str]:
        return {unit for unit, frames in self.units.items() if frames[0]["frame"] is not None}


def gather(content: Content) -> Rows:
    samples = _samples(content)
    units = defaultdict(list)
    for sample in samples.values():
        units[sample["unit"]].append(sample)
    findings = _fold(
        [row for row in plain_rows(content.findings, FINDING_COLUMNS) if row["check"] != "duplicate"], samples
    )
    findings.sort(key=lambda row: (SEVERITIES.index(row["severity"]), RANKS[row["check"]]))
    numbers = dict(content.groups[["sample_id", "duplicate_group"]].to_numpy().tolist())
    groups: dict[int, Group] = {}
    for pair in plain_rows(content.pairs, PAIR_COLUMNS):
        groups.setdefault(samples[pair["a"]]["linked"], Group(numbers[pair["a"]])).pairs.append(pair)
    loose: list[Row] = []
    for finding in findings:
        group = groups.get(samples.get(finding["sample_id"], {}).get("linked", -1))
        (group.findings if group else loose).append(finding)
    for group in groups.values():
        _put_doubts_first(group, samples)
    return Rows(samples, dict(units), sorted(groups.values(), key=_urgency), findings, loose)


def named_by(finding: Row) -> list[str]:
    return [finding[column] for column in ("sample_id", "other_id") if finding[column]]


def _samples(content: Content) -> dict[str, Row]:
    table = content.samples.assign(unit=unit_ids(content.samples), linked=linked_units(content.samples, content.pairs))
    table["frame"] = table["frame_index"].astype("Int64").where(table["unit"] != table["sample_id"])
    return {row["sample_id"]: row for row in plain_rows(table, SAMPLE_COLUMNS)}


def plain_rows(table: pd.DataFrame, columns: tuple[str, ...]) -> list[Row]:
    """Python's own values, with None for every kind of null."""
    cells = [table[column].astype(object).where(table[column].notna(), None).tolist() for column in columns]
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def _fold(findings: list[Row], samples: dict[str, Row]) -> list[Row]:
    """What one check says of several frames of a series becomes one finding, about the earliest."""
    kept = []
    of_series: dict[tuple[str, str], dict[int, list[Row]]] = defaultdict(dict)
    for finding in findings:
        sample = samples.get(finding["sample_id"])
        if sample and sample["frame"] is not None and not finding["other_id"]:
            of_series[sample["unit"], finding["check"]].setdefault(sample["frame"], []).append(finding)
        else:
            kept.append(finding)
    for by_frame in of_series.values():
        first, *later = sorted(by_frame)
        more = f" Likewise {counted(len(later), 'more frame')} of its series: {ranges(later)}." if later else ""
        kept += [finding | {"message": finding["message"] + more} for finding in by_frame[first]]
    return kept


def _put_doubts_first(group: Group, samples: dict[str, Row]) -> None:
    """Lead with the pairs that findings name, then the weakest, and show the members in the order of their pairs."""
    if any(samples[pair[end]]["frame"] is not None for pair in group.pairs for end in "ab"):
        doubted = {frozenset(named_by(finding)) for finding in group.findings if finding["check"] == "mask-conflict"}
        group.links = links_of(group.pairs, samples, doubted)
        shown = [pair for link in group.links for pair in link.examples]
    else:
        named = {sample for finding in group.findings for sample in named_by(finding)}
        group.pairs.sort(key=lambda pair: (-len(named & {pair["a"], pair["b"]}), pair["score"] or 0))
        shown = group.pairs
    group.members = list(dict.fromkeys(pair[end] for pair in shown for end in "ab"))
    group.units = list(dict.fromkeys(samples[member]["unit"] for member in group.members))


def _urgency(group: Group) -> tuple[int, int, int]:
    rank = min((RANKS[finding["check"]] for finding in group.findings), default=len(RANKS))
    return rank, -len(group.units), group.number
