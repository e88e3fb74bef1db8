"""The workspace's decisions.csv, and how another file is added to it. Whoever writes it holds the workspace's lock."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from busdata.decisions.sheet import FILE_NAME, Decision, as_row, read_decisions, timestamp, write_decisions
from busdata.decisions.tracing import TracedDecision, trace_decisions
from busdata.store.atomic import write_whole
from busdata.store.digests import value_digest
from busdata.store.folder import Store

Topic = tuple[str, ...]


@dataclass(frozen=True)
class Intake:
    """What became of the rows of a file that was taken in."""

    new: int
    replaced: int  # changed or undone a decision
    unchanged: int
    outdated: int  # the workspace has a later decision on the same topic


def stored_decisions(store: Store) -> list[Decision]:
    """Read the workspace's file, if it has one. A broken link is an error."""
    path = _path(store)
    return read_decisions(path) if os.path.lexists(path) else []


def decisions_digest(decisions: Sequence[Decision]) -> str:
    """Digest the decisions with their line numbers, since findings cite those."""
    return value_digest([(decision.line, as_row(decision), decision.extra) for decision in decisions])


def complete_typed_rows(store: Store, decisions: list[TracedDecision], samples: pd.DataFrame) -> list[TracedDecision]:
    """Write the present pixels into rows that name a sample alone, so that they never pass to other content."""
    if not any(map(_lacks_pixels, decisions)):
        return decisions
    _write(store, [_dated(decision.current) for decision in decisions])
    return trace_decisions(stored_decisions(store), samples)


def take_in(store: Store, given: Sequence[Decision], samples: pd.DataFrame) -> Intake:
    """Add the `given` decisions to the stored ones. On one topic the later wins, and at equal times the given one."""
    stored = _under_present_names(stored_decisions(store), samples)
    stored_by_topic = _by_topic(stored)

    new = []
    updates: dict[Topic, Decision] = {}
    replaced = unchanged = outdated = 0
    for topic, decision in _by_topic(_under_present_names(given, samples)).items():
        earlier = stored_by_topic.get(topic)
        if earlier is None:
            new.append(_dated(decision))
            continue
        if _supersedes(decision, earlier):
            updates[topic] = _dated(decision)
        if _says_the_same(decision, earlier):
            unchanged += 1
        elif topic in updates:
            replaced += 1
        else:
            outdated += 1

    combined = []
    for decision in stored:
        update = updates.get(decision.topic)
        combined.append(_updated(decision, update) if update else decision)
    combined += new
    trace_decisions(combined, samples)  # refuses a contradiction between the two files
    if combined != stored:
        _write(store, combined)
    return Intake(len(new), replaced, unchanged, outdated)


def _under_present_names(decisions: Sequence[Decision], samples: pd.DataFrame) -> list[Decision]:
    return [decision.current for decision in trace_decisions(decisions, samples)]


def _by_topic(decisions: Sequence[Decision]) -> dict[Topic, Decision]:
    """Choose one file's last decision on each topic. One that stands outranks one that was undone."""
    last = {decision.topic: decision for decision in decisions}
    last_standing = {decision.topic: decision for decision in decisions if not decision.undone}
    return last | last_standing


def _supersedes(given: Decision, stored: Decision) -> bool:
    """Whether `given` is the later one. A row without a time has just been typed."""
    if given.time:
        return given.time >= stored.time
    return not _says_the_same(given, stored)


def _says_the_same(given: Decision, stored: Decision) -> bool:
    """Whether `given` would change nothing but the time."""
    return _updated(stored, replace(given, time=stored.time)) == stored


def _updated(stored: Decision, given: Decision) -> Decision:
    """Replace a decision, but keep the user's own cells where the new one has none."""
    return replace(given, extra=stored.extra | given.extra)


def _lacks_pixels(decision: TracedDecision) -> bool:
    for reference, trace in zip(decision.written.references, decision.traces, strict=True):
        if trace.target and not reference.pixels:
            return True
    return False


def _dated(decision: Decision) -> Decision:
    return replace(decision, time=decision.time or timestamp(datetime.now(UTC)))


def _write(store: Store, decisions: Sequence[Decision]) -> None:
    """Rewrite the file. A title or comment of the user's is not carried over, so the last version is kept beside it."""
    path = _path(store)
    if path.exists():
        write_whole(path.with_suffix(".previous.csv"), path.read_bytes())
    write_whole(path.resolve(), write_decisions(decisions))  # a link to a shared file stays one


def _path(store: Store) -> Path:
    return store.root / FILE_NAME
