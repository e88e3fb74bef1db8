"""Trace decisions to the samples as they are now: which of them apply, to what, and why the others do not."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from busdata.decisions.sheet import COLUMNS, FILE_NAME, PAIR_VERBS, TWO_SAMPLE_VERBS, Decision, Reference, Verb, as_row
from busdata.decisions.targets import DecisionTarget, TargetIndex, Trace, TraceStatus
from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.wording import counted

# These cannot cause a leak, so they outlast a change of pixels, with a warning.
CAUTIOUS_VERBS = ("confirm", "exclude", "merge")


@dataclass(frozen=True)
class TracedDecision:
    """A decision, with what it is about now."""

    written: Decision
    traces: tuple[Trace, ...]  # one for each of its references
    applies: bool

    @property
    def targets(self) -> list[DecisionTarget]:
        """Those that were found, which are all of them if the decision applies."""
        return [trace.target for trace in self.traces if trace.target]

    @property
    def current(self) -> Decision:
        """The decision with the present names of whatever has kept its pixels."""
        references = []
        for reference, (status, target) in zip(self.written.references, self.traces, strict=True):
            references.append(target.reference if target and status != "changed" else reference)
        return replace(self.written, references=tuple(references))

    @property
    def problem(self) -> str:
        """What the user should put right, or nothing."""
        if self.written.undone:
            return ""
        gone = self.written_name("gone")
        ambiguous = self.written_name("ambiguous")
        changed = self.written_name("changed")
        if gone:
            return f"There is no sample or series {gone}, so this is not applied. Correct the name, or undo it."
        if ambiguous:
            return f"{ambiguous} is gone and several samples have its pixels, so this is not applied. Name one of them."
        if changed:
            effect = "It still applies, to be safe" if self.applies else "It is not applied"
            return f"The pixels of {changed} have changed since. {effect}: look again, then decide anew or undo it."
        if not self.applies:
            return "Its two samples are now one, so this is not applied. Undo it."
        return ""

    def written_name(self, status: TraceStatus) -> str | None:
        """The name in the first reference that has this status."""
        for reference, trace in zip(self.written.references, self.traces, strict=True):
            if trace.status == status:
                return reference.name
        return None

    def target(self, status: TraceStatus) -> DecisionTarget | None:
        """The target of the first reference that has this status."""
        for trace in self.traces:
            if trace.status == status:
                return trace.target
        return None


class PairDecisions:
    """Decisions on pairs, looked up by pixels: an identical twin shares the decision, whichever the table lists."""

    def __init__(self, decisions: Iterable[TracedDecision]) -> None:
        self.decisions = list(decisions)
        self._sides_by_frame: dict[str, set[tuple[int, int]]] = defaultdict(set)
        for number, decision in enumerate(self.decisions):
            for side, target in enumerate(decision.targets):
                for frame in target.frames:
                    self._sides_by_frame[frame].add((number, side))

    def between(self, first: Collection[str], second: Collection[str]) -> list[int]:
        """List the positions of the decisions that join one of the `first` frames to one of the `second`."""
        first_sides, second_sides = self._sides(first), self._sides(second)
        return sorted({number for number, side in first_sides if (number, 1 - side) in second_sides})

    def _sides(self, frames: Collection[str]) -> set[tuple[int, int]]:
        sides: set[tuple[int, int]] = set()
        for frame in frames:
            sides.update(self._sides_by_frame.get(frame, ()))
        return sides


def trace_decisions(decisions: Sequence[Decision], samples: pd.DataFrame) -> list[TracedDecision]:
    """Find what each decision is about. Those that are impossible or contradict each other are refused."""
    if not decisions:
        return []
    index = TargetIndex(samples)
    traced = [_trace_decision(decision, index) for decision in decisions]
    for decision in in_force(traced, *TWO_SAMPLE_VERBS):
        _require_possible_pair(decision)
    for exclusion in in_force(traced, "exclude"):
        _require_whole_file(exclusion, samples)
    _require_agreement(in_force(traced, "relabel"))
    _require_agreement(in_force(traced, "exclude", "keep"))
    rejections = PairDecisions(in_force(traced, "reject"))
    return [_weigh_against(rejections, decision) for decision in traced]


def in_force(decisions: Iterable[TracedDecision], *verbs: Verb) -> list[TracedDecision]:
    """Choose the decisions that apply and have one of these verbs."""
    return [decision for decision in decisions if decision.applies and decision.written.verb in verbs]


def decision_table(decisions: Sequence[TracedDecision]) -> pd.DataFrame:
    """List the file's rows under the samples' present names, with whether each `applies`, and any `problem`."""
    rows = []
    for decision in decisions:
        outcome = {"extra": decision.written.extra, "applies": decision.applies, "problem": decision.problem}
        rows.append(as_row(decision.current) | outcome)
    return pd.DataFrame(rows, columns=[*COLUMNS, "extra", "applies", "problem"]).astype({"applies": bool})


def check_decisions(decisions: Sequence[TracedDecision], samples: pd.DataFrame) -> Iterator[Finding]:
    """Report each decision that has a problem, and count those that followed a new name."""
    followed = []
    for decision in decisions:
        renamed = decision.target("renamed")
        if renamed and decision.applies:
            followed.append((decision, renamed))
        if decision.problem:
            yield _problem_finding(decision, samples)
    if followed:
        example, renamed = followed[0]
        message = (
            f"{counted(len(followed), 'decision')} in {FILE_NAME} followed the pixels to a new name, such as line "
            f"{example.written.line}, from {example.written_name('renamed')} to {renamed.name}."
        )
        yield Finding("renamed-decision", message)


def _problem_finding(decision: TracedDecision, samples: pd.DataFrame) -> Finding:
    message = f"{FILE_NAME}, line {decision.written.line} ({decision.written.verb}): {decision.problem}"
    changed = decision.target("changed")
    if not changed:
        return Finding("unmatched-decision", message)
    sample = samples.iloc[changed.rows[0]]
    return Finding("changed-decision", message, sample["path"], sample["sample_id"], dataset=sample["dataset"])


def _trace_decision(decision: Decision, index: TargetIndex) -> TracedDecision:
    traces = tuple(_trace_reference(reference, decision.verb, index) for reference in decision.references)
    traced = TracedDecision(decision, traces, _applies(decision, traces))
    edited = traced.written_name("edited")
    if edited:
        raise BusdataError(
            f"{decision.where} names {edited}, but carries the pixels of another sample, as a copied line does. "
            "Clear its cells under sample_pixels and other_pixels."
        )
    return traced


def _trace_reference(reference: Reference, verb: Verb, index: TargetIndex) -> Trace:
    """Find a target. A pair is its pixels, but a merge keeps to its own sample: a twin may be another patient's.

    If that sample was renamed and cannot be told from its twins, any will do, as their pixels keep them in one group.
    """
    trace = index.trace(reference, any_twin=verb in PAIR_VERBS)
    if verb == "merge" and trace.status == "ambiguous":
        return index.trace(reference, any_twin=True)
    return trace


def _applies(decision: Decision, traces: Sequence[Trace]) -> bool:
    targets = [trace.target for trace in traces if trace.target]
    statuses = {trace.status for trace in traces}
    if decision.undone or len(targets) < len(traces):
        return False
    if "changed" in statuses and decision.verb not in CAUTIOUS_VERBS:
        return False
    have_become_one = len(targets) == 2 and targets[0].unit == targets[1].unit and statuses != {"same"}
    return not have_become_one


def _require_possible_pair(decision: TracedDecision) -> None:
    a, b = decision.targets
    where = decision.written.where
    if a.unit == b.unit:
        raise BusdataError(f"{where} pairs {a.unit} with itself. Name two different stills or series.")
    if decision.written.verb == "reject" and a.frames & b.frames:
        raise BusdataError(
            f"{where} rejects {a.name} and {b.name}, which hold identical pixels and so always "
            "stay together. Remove the line, or exclude one of them."
        )


def _require_whole_file(exclusion: TracedDecision, samples: pd.DataFrame) -> None:
    (target,) = exclusion.targets
    sample = samples.iloc[target.rows[0]]
    if target.name not in (target.unit, f"{sample['dataset']}/{sample['path']}"):
        raise BusdataError(
            f"{exclusion.written.where} excludes {target.name}, one frame of a file, and a file is only "
            f"excluded whole. Name {target.unit} instead, or remove the line."
        )


def _require_agreement(decisions: Iterable[TracedDecision]) -> None:
    """Refuse two of these decisions that say different things of one sample."""
    first_by_row: dict[int, Decision] = {}
    for decision in decisions:
        written = decision.written
        for row in decision.targets[0].rows:
            first = first_by_row.setdefault(row, written)
            if (first.verb, first.label) != (written.verb, written.label):
                raise _contradiction(written, first)


def _weigh_against(rejections: PairDecisions, decision: TracedDecision) -> TracedDecision:
    """Refuse the confirmation of a rejected pair. If it was about earlier pixels, it only ceases to apply."""
    if not decision.applies or decision.written.verb != "confirm":
        return decision
    a, b = decision.targets
    clashes = rejections.between(a.frames, b.frames)
    if not clashes:
        return decision
    if decision.target("changed"):
        return replace(decision, applies=False)
    raise _contradiction(decision.written, rejections.decisions[clashes[0]].written)


def _contradiction(one: Decision, other: Decision) -> BusdataError:
    earlier, later = sorted((one, other), key=lambda decision: decision.line)
    there = f"line {earlier.line}" if earlier.file == later.file else earlier.where
    return BusdataError(
        f"{later.where} ({_describe(later)}) contradicts {there} ({_describe(earlier)}). Remove one of them."
    )


def _describe(decision: Decision) -> str:
    names = " and ".join(reference.name for reference in decision.references)
    label = f" as {decision.label}" if decision.label else ""
    return f"{decision.verb} {names}{label}"
