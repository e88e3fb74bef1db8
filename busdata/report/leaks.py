"""A verdict as one offline page without a script: what leaks, beside what it leaks from."""

from base64 import b64encode
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from html import escape
from itertools import chain, zip_longest
from string import Template

import pandas as pd

from busdata.duplicates.groups import unit_ids
from busdata.report.page import asset, policy_digest
from busdata.splits.leaks import ROUTES, Leak
from busdata.splits.verdict import RoundLeaks, Verdict
from busdata.wording import by_route, counted

MOST_PAIRS = 240  # keeps the page near 10 MB
TITLES = {
    "same-file": "Listed in both parts",
    "identical": "Identical pixels",
    "copy": "Copies of one frame",
    "same-view": "Two frames of one view",
    "patient": "One patient",
    "series": "One video or volume",
    "chain": "Linked through other images",
}


@dataclass
class _Pair:
    """The first leak between two stills or series, in the first round that has one."""

    leak: Leak
    other_part: str
    frames: set[str] = field(default_factory=set)
    rounds: dict[str, None] = field(default_factory=dict)


def render_leaks(verdict: Verdict, samples: pd.DataFrame, preview: Callable[[str], bytes]) -> str:
    """The page, to be saved as UTF-8. `preview` gives the JPEG of a pixel hash."""
    involved = samples[samples["sample_id"].isin(verdict.leaking_ids())]
    involved = involved.assign(unit=unit_ids(involved)).set_index("sample_id")
    pairs = _pairs(verdict, dict(zip(involved.index, involved["unit"], strict=True)))

    def figure(sample: str, part: str) -> str:
        row = involved.loc[sample].dropna()
        facts = [row.get("label"), "patient_id" in row and f"patient {row['patient_id']}".replace("listed:", "")]
        facts += [f"as {path}" for path in verdict.copies.get(sample, [])[:2]]
        return (
            f'<figure><img class="picture" alt="" src="data:image/jpeg;base64,'
            f'{b64encode(preview(str(row["pixel_hash"]))).decode()}"><figcaption><span class="tag">{part}</span> '
            f"<b>{escape(sample)}</b><br>{escape(', '.join(str(fact) for fact in facts if fact))}</figcaption></figure>"
        )

    shown = sorted(pairs[:MOST_PAIRS], key=lambda pair: ROUTES.index(pair.leak.route))
    style = asset("page.css") + asset("leaks.css")
    return Template(asset("leaks.html")).substitute(
        style=style,
        style_digest=policy_digest(style),
        headline=escape(verdict.headline),
        cautions="".join(f'<p class="caution">{escape(text)}</p>' for text in _cautions(verdict)),
        crossings="".join(row for one in verdict.rounds for row in _rows(one)),
        pairs="".join(_card(pair, figure) for pair in shown),
        note=f"Shown: {len(shown):,} of {counted(len(pairs), 'pair')}." * bool(pairs),
    )


def _pairs(verdict: Verdict, units: dict[str, str]) -> list[_Pair]:
    """The routes take turns, so that a page which cannot hold all the pairs shows some of each."""
    routes: dict[str, dict[frozenset[str], _Pair]] = {route: {} for route in ROUTES}
    for one in verdict.rounds:
        for crossing in one.crossings:
            for leak in crossing.held_out():
                ends = frozenset((units[leak.sample_id], units[leak.partner]))
                pair = routes[leak.route].setdefault(ends, _Pair(leak, crossing.parts[0]))
                pair.rounds[one.name] = None
                if one.name == next(iter(pair.rounds)) and leak.part == pair.leak.part:
                    pair.frames.add(leak.sample_id)
    return list(filter(None, chain.from_iterable(zip_longest(*(pairs.values() for pairs in routes.values())))))


def _card(pair: _Pair, figure: Callable[[str, str], str]) -> str:
    first, *later = pair.rounds
    notes = [first + f" and {counted(len(later), 'more round')}" * bool(later)]
    notes += [f"one of {len(pair.frames):,} such frames"] * (len(pair.frames) > 1)
    figures = figure(pair.leak.partner, pair.other_part) + figure(pair.leak.sample_id, pair.leak.part)
    return (
        f'<article><header><h3>{TITLES[pair.leak.route]}</h3><span class="quiet">'
        f'{escape("; ".join(filter(None, notes)))}</span></header><div class="pictures">{figures}</div></article>'
    )


def _rows(one: RoundLeaks) -> Iterator[str]:
    rows = [("", "nothing", "", "")] * one.clean
    for crossing in one.crossings:
        for part, other in (crossing.parts, crossing.parts[::-1]):
            routes = by_route(crossing.routes[part])
            rows.append((part, other, f"{crossing.images[part]:,} of {one.parts[part]:,}", routes))
    for part, *cells in rows:
        title = escape(": ".join(filter(None, (one.name, part))) or "every part")
        yield f"<tr><th>{title}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"


def _cautions(verdict: Verdict) -> list[str]:
    missing = f"Patient ids are missing in {', '.join(verdict.without_patients)}, so only detected duplicates show."
    return verdict.cautions + [missing] * bool(verdict.without_patients)
