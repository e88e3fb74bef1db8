"""Gather pairs and findings into the groups that the report shows, with what is in doubt first.

A group of stills shows its pairs. A group with a video or volume may have thousands, so it shows links instead: for
each two of its stills and series, the stretches of frames that they share, and a few pairs as examples.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from busdata.checks.duplicates import RUN_GAP
from busdata.findings import CHECKS

RowDict = dict[str, Any]  # one row of a table, by column

CONFLICTS = ("label-conflict", "patient-conflict", "mask-conflict")
RANKS = {check: rank for rank, check in enumerate(dict.fromkeys([*CONFLICTS, *CHECKS]))}  # the most urgent first


class Stretch(NamedTuple):
    """Frames `a_first` to `a_last` of one unit match `b_first` to `b_last` of the other, which may run backwards."""

    a_first: int
    a_last: int
    b_first: int
    b_last: int


@dataclass(frozen=True)
class Link:
    """What the stills or series `a` and `b` share."""

    a: str
    b: str
    matched: int  # pairs of frames
    stretches: list[Stretch]
    examples: list[RowDict]  # pairs
    identical: bool  # some of its frames hold the same pixels


@dataclass
class Group:
    """The stills and whole series that pairs join."""

    number: int  # the duplicate_group of one of its pairs
    units: list[str] = field(default_factory=list)
    members: list[str] = field(default_factory=list)  # the samples to picture
    pairs: list[RowDict] = field(default_factory=list)
    findings: list[RowDict] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)  # only where it has a series


class _FramePair(NamedTuple):
    a: int  # frame numbers; 0 for a still
    b: int
    pair: RowDict


def gather_groups(
    samples: dict[str, RowDict], pairs: list[RowDict], findings: list[RowDict], numbers: dict[str, int]
) -> tuple[list[Group], list[RowDict]]:
    """Return the groups, the most urgent first, and the findings that are in none.

    `numbers` gives each sample's duplicate_group.
    """
    groups: dict[int, Group] = {}
    for pair in pairs:
        linked = samples[pair["a"]]["linked"]
        if linked not in groups:
            groups[linked] = Group(numbers[pair["a"]])
        groups[linked].pairs.append(pair)

    ungrouped = []
    for finding in findings:
        sample = samples.get(finding["sample_id"])
        if sample and sample["linked"] in groups:
            groups[sample["linked"]].findings.append(finding)
        else:
            ungrouped.append(finding)

    for group in groups.values():
        _arrange(group, samples)
    return sorted(groups.values(), key=_urgency), ungrouped


def named_by(finding: RowDict) -> list[str]:
    """List the ids of the samples that a finding is about."""
    return [finding[column] for column in ("sample_id", "other_id") if finding[column]]


def _urgency(group: Group) -> tuple[int, int, int]:
    """Sort groups by their most urgent finding, and then the largest first."""
    rank = min((RANKS[finding["check"]] for finding in group.findings), default=len(RANKS))
    return rank, -len(group.units), group.number


def _arrange(group: Group, samples: dict[str, RowDict]) -> None:
    """Choose the pairs that a group shows, and list its members and units in the order of those."""
    if any(samples[sample_id]["frame"] is not None for sample_id in _members(group.pairs)):
        group.links = _links(group, samples)
        shown = []
        for link in group.links:
            shown += link.examples
    else:
        _sort_pairs(group)
        shown = group.pairs
    group.members = _members(shown)
    group.units = list(dict.fromkeys(samples[member]["unit"] for member in group.members))


def _members(pairs: list[RowDict]) -> list[str]:
    """List the samples of the pairs in order, each once."""
    members = []
    for pair in pairs:
        members += [pair["a"], pair["b"]]
    return list(dict.fromkeys(members))


def _sort_pairs(group: Group) -> None:
    """Lead with the pairs that findings name, and then the weakest."""
    named: set[str] = set()
    for finding in group.findings:
        named.update(named_by(finding))
    group.pairs.sort(key=lambda pair: (-len(named & _ends(pair)), pair["score"] or 0))


def _links(group: Group, samples: dict[str, RowDict]) -> list[Link]:
    """Make a link for each two units that pairs join. Those with masks in conflict lead, and then the longest."""
    by_units: dict[tuple[str, str], list[_FramePair]] = defaultdict(list)
    for pair in group.pairs:
        a, b = samples[pair["a"]], samples[pair["b"]]
        if (a["frame"] is None, a["unit"]) > (b["frame"] is None, b["unit"]):  # a series comes before a still
            a, b = b, a
        by_units[a["unit"], b["unit"]].append(_FramePair(a["frame"] or 0, b["frame"] or 0, pair))

    conflicts = {frozenset(named_by(finding)) for finding in group.findings if finding["check"] == "mask-conflict"}
    links = [_link(a, b, matches, conflicts) for (a, b), matches in by_units.items()]
    return sorted(links, key=lambda link: (_ends(link.examples[0]) not in conflicts, -link.matched))


def _link(a: str, b: str, matches: list[_FramePair], conflicts: set[frozenset[str]]) -> Link:
    """Reduce the pairs of two units to a link. Its examples are the `conflicts`, then the middle and the ends."""
    matches.sort(key=lambda match: (match.a, match.b))
    examples = [match for match in matches if _ends(match.pair) in conflicts]
    examples += [matches[len(matches) // 2], matches[0], matches[-1]]
    distinct = {(match.a, match.b): match.pair for match in examples}
    identical = any(match.pair["kind"] == "identical" for match in matches)
    return Link(a, b, len(matches), _stretches(matches), list(distinct.values()), identical)


def _stretches(matches: list[_FramePair]) -> list[Stretch]:
    """Join sorted pairs into stretches. One ends where either unit skips more frames than a shared run may."""
    stretches: list[Stretch] = []
    for a, b, _ in matches:
        last = stretches[-1] if stretches else None
        if last and max(a - last.a_last, abs(b - last.b_last)) <= RUN_GAP + 1:
            stretches[-1] = last._replace(a_last=a, b_last=b)
        else:
            stretches.append(Stretch(a, a, b, b))
    return stretches


def _ends(pair: RowDict) -> frozenset[str]:
    return frozenset((pair["a"], pair["b"]))
