"""The frame pairs between two stills or series, reduced to the stretches that they share and a few examples."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from busdata.checks.duplicates import RUN_GAP
from busdata.report.content import Row


class Stretch(NamedTuple):
    """Frames `a_first` to `a_last` of one unit match `b_first` to `b_last` of the other, which may run backwards."""

    a_first: int
    a_last: int
    b_first: int
    b_last: int


@dataclass(frozen=True)
class Link:
    a: str
    b: str
    matched: int  # pairs of frames
    stretches: list[Stretch]
    examples: list[Row]  # pairs
    identical: bool  # some of its frames hold the same pixels


class _Match(NamedTuple):
    a: int  # frame numbers; 0 for a still
    b: int
    pair: Row


def links_of(pairs: Sequence[Row], samples: Mapping[str, Row], doubted: Collection[frozenset[str]]) -> list[Link]:
    """A link for each two units that `pairs` join. The `doubted` pairs, and their links, come first."""
    matches: dict[tuple[str, str], list[_Match]] = defaultdict(list)
    for pair in pairs:
        a, b = samples[pair["a"]], samples[pair["b"]]
        if (a["frame"] is None, a["unit"]) > (b["frame"] is None, b["unit"]):
            a, b = b, a
        matches[a["unit"], b["unit"]].append(_Match(a["frame"] or 0, b["frame"] or 0, pair))
    links = [_link(a, b, found, doubted) for (a, b), found in matches.items()]
    return sorted(links, key=lambda link: (_ends(link.examples[0]) not in doubted, -link.matched))


def _link(a: str, b: str, matches: list[_Match], doubted: Collection[frozenset[str]]) -> Link:
    matches.sort(key=lambda match: match[:2])
    examples = [match for match in matches if _ends(match.pair) in doubted]
    examples += [matches[len(matches) // 2], matches[0], matches[-1]]
    distinct = {match[:2]: match.pair for match in examples}
    identical = any(match.pair["kind"] == "identical" for match in matches)
    return Link(a, b, len(matches), _stretches(matches), list(distinct.values()), identical)


def _stretches(matches: Sequence[_Match]) -> list[Stretch]:
    """A stretch ends where either unit skips more frames than a shared run may."""
    found: list[Stretch] = []
    for a, b, _ in matches:
        if found and max(a - found[-1].a_last, abs(b - found[-1].b_last)) <= RUN_GAP + 1:
            found[-1] = found[-1]._replace(a_last=a, b_last=b)
        else:
            found.append(Stretch(a, a, b, b))
    return found


def _ends(pair: Row) -> frozenset[str]:
    return frozenset((pair["a"], pair["b"]))
