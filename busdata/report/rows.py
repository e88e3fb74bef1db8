"""An audit's tables as plain rows, gathered into groups in the order in which they should be read."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from busdata.findings import CHECKS, SEVERITIES
from busdata.report.content import Content

Row = dict[str, Any]

SAMPLE_COLUMNS = ("sample_id", "dataset", "path", "label", "patient_id", "width", "height", "pixel_hash", "mask_hash")
PAIR_COLUMNS = ("a", "b", "kind", "score", "transform", "overlap", "mask_dice")
FINDING_COLUMNS = ("check", "severity", "dataset", "path", "sample_id", "other_id", "message")
CONFLICTS = ("label-conflict", "patient-conflict", "mask-conflict")
RANKS = {check: rank for rank, check in enumerate(dict.fromkeys([*CONFLICTS, *CHECKS]))}


@dataclass
class Group:
    number: int  # its duplicate_group
    members: list[str] = field(default_factory=list)
    pairs: list[Row] = field(default_factory=list)
    findings: list[Row] = field(default_factory=list)


@dataclass(frozen=True)
class Rows:
    samples: dict[str, Row]
    groups: list[Group]  # of two samples or more
    findings: list[Row]  # all but the one that only announces each group
    loose_findings: list[Row]  # those in no group


def gather(content: Content) -> Rows:
    samples = {row["sample_id"]: row for row in _rows(content.samples, SAMPLE_COLUMNS)}
    findings = [row for row in _rows(content.findings, FINDING_COLUMNS) if row["check"] != "duplicate"]
    findings.sort(key=lambda row: (SEVERITIES.index(row["severity"]), RANKS[row["check"]]))
    members = defaultdict(list)
    for row in _rows(content.groups, ("sample_id", "duplicate_group")):
        members[row["duplicate_group"]].append(row["sample_id"])
    groups = [Group(number, ids) for number, ids in members.items() if len(ids) > 1]
    group_of = {member: group for group in groups for member in group.members}
    for pair in _rows(content.pairs, PAIR_COLUMNS):
        group_of[pair["a"]].pairs.append(pair)
    loose: list[Row] = []
    for finding in findings:
        group = group_of.get(finding["sample_id"])
        (group.findings if group else loose).append(finding)
    for group in groups:
        _put_doubts_first(group)
    return Rows(samples, sorted(groups, key=_urgency), findings, loose)


def named_by(finding: Row) -> list[str]:
    return [finding[column] for column in ("sample_id", "other_id") if finding[column]]


def _rows(table: pd.DataFrame, columns: tuple[str, ...]) -> list[Row]:
    """Python's own values, with None for every kind of null."""
    cells = [table[column].astype(object).where(table[column].notna(), None).tolist() for column in columns]
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def _put_doubts_first(group: Group) -> None:
    """Lead with the pairs that findings name, then the weakest, and show the members in the order of their pairs."""
    named = {sample for finding in group.findings for sample in named_by(finding)}
    group.pairs.sort(key=lambda pair: (-len(named & {pair["a"], pair["b"]}), pair["score"]))
    paired = [pair[end] for pair in group.pairs for end in "ab"]
    group.members = list(dict.fromkeys([*paired, *group.members]))


def _urgency(group: Group) -> tuple[int, int, int]:
    rank = min((RANKS[finding["check"]] for finding in group.findings), default=len(RANKS))
    return rank, -len(group.members), group.number
