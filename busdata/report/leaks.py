"""Render a verdict on a split as one offline page without a script: what leaks, beside what it leaks from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import NamedTuple

import pandas as pd

from busdata.duplicates.groups import unit_ids
from busdata.report.content import plain_rows
from busdata.report.groups import RowDict
from busdata.report.page import render_template
from busdata.splits.leaks import ROUTES, Leak
from busdata.splits.verdict import Verdict
from busdata.wording import by_route, counted

SAMPLE_COLUMNS = ("sample_id", "unit", "label", "patient_id", "pixel_hash")
MOST_PAIRS = 240  # keeps the page near 10 MB
MOST_BLIND = 48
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
class _LeakingPair:
    """The first leak between two stills or series, in the first round that has one."""

    leak: Leak
    partner_part: str
    rounds: list[str]  # the names of all those in which the two leak
    frames: set[str] = field(default_factory=set)  # that leak as `leak` does, in the first round


class _TableLine(NamedTuple):
    part: str
    linked_to: str
    images: str = ""
    routes: str = ""


class _Figure(NamedTuple):
    sample_id: str
    part: str
    facts: str
    jpeg: bytes


class _Card(NamedTuple):
    title: str
    note: str
    figures: tuple[_Figure, _Figure]


def render_leaks(verdict: Verdict, samples: pd.DataFrame, preview: Callable[[str], bytes]) -> str:
    """Render the page, to be saved as UTF-8. `preview` gives the JPEG of a pixel hash."""
    table = samples[samples["sample_id"].isin([*verdict.leaking_ids(), *verdict.blind])]
    table = table.assign(unit=unit_ids(table))
    shown = {sample["sample_id"]: sample for sample in plain_rows(table, SAMPLE_COLUMNS)}
    pairs = _leaking_pairs(verdict, shown)

    def figure(sample_id: str, part: str) -> _Figure:
        sample = shown[sample_id]
        facts = _facts(sample, verdict.copies.get(sample_id, []))
        return _Figure(sample_id, part, facts, preview(sample["pixel_hash"]))

    cards = []
    for pair in sorted(pairs[:MOST_PAIRS], key=lambda pair: ROUTES.index(pair.leak.route)):
        figures = figure(pair.leak.partner, pair.partner_part), figure(pair.leak.sample_id, pair.leak.part)
        cards.append(_Card(TITLES[pair.leak.route], _note(pair), figures))
    return render_template(
        "leaks.html",
        styles=["page.css", "leaks.css"],
        scripts=[],
        verdict=verdict,
        table=_table_lines(verdict),
        cards=cards,
        pair_count=len(pairs),
        blind=[figure(sample_id, "not compared") for sample_id in verdict.blind[:MOST_BLIND]],
    )


def _leaking_pairs(verdict: Verdict, samples: dict[str, RowDict]) -> list[_LeakingPair]:
    """List the stills and series that leak, in twos.

    The routes take turns, so that a page which cannot hold all the pairs shows some of each.
    """
    routes: dict[str, dict[frozenset[str], _LeakingPair]] = {route: {} for route in ROUTES}
    for judged in verdict.rounds:
        for crossing in judged.crossings:
            for leak in crossing.held_out():
                units = frozenset((samples[leak.sample_id]["unit"], samples[leak.partner]["unit"]))
                pair = routes[leak.route].setdefault(units, _LeakingPair(leak, crossing.parts[0], [judged.name]))
                if judged.name not in pair.rounds:
                    pair.rounds.append(judged.name)
                if judged.name == pair.rounds[0] and leak.part == pair.leak.part:
                    pair.frames.add(leak.sample_id)
    turns = zip_longest(*(pairs.values() for pairs in routes.values()))
    return [pair for pair in chain.from_iterable(turns) if pair is not None]


def _facts(sample: RowDict, copies: list[str]) -> str:
    """Caption a sample with its label, its patient, and up to two of the split's files that stand for it."""
    facts = []
    if sample["label"]:
        facts.append(sample["label"])
    if sample["patient_id"] is not None:
        facts.append(f"patient {sample['patient_id'].replace('listed:', '')}")
    for path in copies[:2]:
        facts.append(f"as {path}")
    return ", ".join(facts)


def _note(pair: _LeakingPair) -> str:
    """Say in which rounds the pair leaks, and how many frames it stands for."""
    rounds = pair.rounds[0]  # empty where the split has no rounds
    if len(pair.rounds) > 1:
        rounds += f" and {counted(len(pair.rounds) - 1, 'more round')}"
    notes = [rounds] if rounds else []
    if len(pair.frames) > 1:
        notes.append(f"one of {len(pair.frames):,} such frames")
    return "; ".join(notes)


def _table_lines(verdict: Verdict) -> Iterator[_TableLine]:
    """Give a line for each side of two parts that are linked, and one for each round without a leak."""
    for judged in verdict.rounds:
        if not judged.leaking:
            yield _TableLine(judged.name or "every part", "nothing that is proven" if judged.blind else "nothing")
        for crossing in judged.crossings:
            for part, other in (crossing.parts, crossing.parts[::-1]):
                title = f"{judged.name}: {part}" if judged.name else part
                images = f"{crossing.images[part]:,} of {judged.parts[part]:,}"
                yield _TableLine(title, other, images, by_route(crossing.routes[part]))
