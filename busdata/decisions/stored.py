"""The workspace's decisions.csv. Whoever writes it holds the workspace's lock."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from busdata.decisions.record import FILE_NAME, Decision
from busdata.decisions.rulings import Ruling, rule
from busdata.decisions.sheet import cells, read_decisions, timestamp, write_decisions
from busdata.store.atomic import write_whole
from busdata.store.digests import value_digest
from busdata.store.folder import Store


@dataclass(frozen=True)
class Intake:
    """What became of the rows of a file that was taken in."""

    new: int
    replaced: int  # changed or undone a decision
    unchanged: int
    outdated: int  # the workspace has a later decision on the same topic


def stored_decisions(store: Store) -> list[Decision]:
    path = _path(store)
    return read_decisions(path) if os.path.lexists(path) else []


def decisions_digest(decisions: Sequence[Decision]) -> str:
    """Lines count, since findings cite them."""
    return value_digest([(one.line, cells(one), one.extra) for one in decisions])


def pin_typed_rows(store: Store, rulings: list[Ruling], samples: pd.DataFrame) -> list[Ruling]:
    """Tie rows that name a sample alone to its present pixels, so that they never pass to other content."""
    if all(_is_pinned(ruling) for ruling in rulings):
        return rulings
    _write(store, [_dated(ruling.current) for ruling in rulings])
    return rule(stored_decisions(store), samples)


def take_in(store: Store, given: Sequence[Decision], samples: pd.DataFrame) -> Intake:
    """Add the `given` decisions to the stored ones. On one topic the later wins, and at equal times the given one."""
    stored = [ruling.current for ruling in rule(stored_decisions(store), samples)]
    before, offered = _by_topic(stored), _by_topic([ruling.current for ruling in rule(given, samples)])
    met = {topic: one for topic, one in offered.items() if topic in before}
    differing = {topic: one for topic, one in met.items() if not _says_the_same(one, before[topic])}
    later = {topic: _dated(one) for topic, one in met.items() if _follows(one, before[topic])}
    new = [_dated(one) for topic, one in offered.items() if topic not in before]
    merged = [_updated(one, later[one.topic]) if one.topic in later else one for one in stored] + new
    rule(merged, samples)
    if merged != stored:
        _write(store, merged)
    replaced = len(differing.keys() & later.keys())
    return Intake(len(new), replaced, len(met) - len(differing), len(differing) - replaced)


def _by_topic(decisions: Sequence[Decision]) -> dict[tuple[str, ...], Decision]:
    """Within one file, a decision that stands outranks one that was undone."""
    return {one.topic: one for one in [*decisions, *(one for one in decisions if not one.undone)]}


def _says_the_same(given: Decision, stored: Decision) -> bool:
    return _updated(stored, replace(given, time=stored.time)) == stored


def _follows(given: Decision, stored: Decision) -> bool:
    """A row without a time has just been typed."""
    return given.time >= stored.time if given.time else not _says_the_same(given, stored)


def _updated(stored: Decision, given: Decision) -> Decision:
    return replace(given, extra=stored.extra | given.extra)


def _is_pinned(ruling: Ruling) -> bool:
    return all(
        one.pixels or not match.subject for one, match in zip(ruling.decision.mentions, ruling.matches, strict=True)
    )


def _dated(decision: Decision) -> Decision:
    return replace(decision, time=decision.time or timestamp(datetime.now(UTC)))


def _write(store: Store, decisions: Sequence[Decision]) -> None:
    """The file is the user's work, and a title or comment in it is not carried over, so the last version is kept."""
    path = _path(store)
    if path.exists():
        write_whole(path.with_suffix(".previous.csv"), path.read_bytes())
    write_whole(path.resolve(), write_decisions(decisions))  # a link to a shared file stays one


def _path(store: Store) -> Path:
    return store.root / FILE_NAME
