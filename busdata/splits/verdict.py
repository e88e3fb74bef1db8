"""The verdict on a split, whose rounds are each judged on their own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from busdata.checks.samples import samples_with
from busdata.errors import BusdataError
from busdata.findings import BLIND, UNCOMPARED
from busdata.questions import Question
from busdata.splits.leaks import Crossing, Leaks, find_leaks, part_name
from busdata.splits.split import Split
from busdata.wording import counted, counts


@dataclass(frozen=True)
class RoundLeaks(Leaks):
    """The leaks of one round."""

    name: str  # empty where the split has no rounds


@dataclass(frozen=True)
class Fix:
    """The nearest clean split."""

    name: str
    path: Path
    parts: dict[str, int]
    moved: int  # samples in another part or fold than before
    beside_test: int  # samples that were excluded, since they are linked to the test part
    faulty: int  # samples that were excluded for an error finding
    withdrawn: int  # samples that left any part, since the user has excluded them
    uncompared: int  # samples that left any part, since they cannot be compared
    note: str | None


@dataclass(frozen=True)
class Verdict(Leaks):
    """What `leaks` found.

    With several rounds, `crossings` are those of all, and a count is of the samples that it holds for in any.
    """

    split: str
    changed: tuple[str, ...]  # samples that changed, or that the user excluded, since it was made; it is then stale
    rounds: tuple[RoundLeaks, ...]
    rejected: int  # detected pairs that the user rejected, and that therefore link nothing
    questions: tuple[Question, ...]  # about patients; while any is open, more may leak than is proven
    read: tuple[str, ...]  # the files and folders that gave the split
    ingested: tuple[str, ...]  # the datasets that its folders became
    copies: dict[str, list[str]]  # by leaking sample, the split's files that stand for it by having its pixels
    notes: tuple[str, ...]  # on what in the split's tables was not used
    page: Path
    fix: Fix | None

    @property
    def headline(self) -> str:
        failed = sum(one.leaking > 0 for one in self.rounds)
        if self.clean and len(self.rounds) > 1:
            return f"{self.split} is clean: nothing links the parts of any of its {len(self.rounds)} rounds."
        if self.clean:
            return f"{self.split} is clean: nothing links its parts ({counts(self.parts)})."
        if not self.leaking:
            blind = counted(len(self.blind), "image")
            return f"{self.split} cannot be called clean: no leak is proven, but {blind} could not be compared."
        where = f" in {failed} of {len(self.rounds)} rounds" if len(self.rounds) > 1 else ""
        return f"{self.split} leaks{where}: {counted(self.leaking, 'image is', 'images are')} linked to another part."

    @property
    def cautions(self) -> list[str]:
        """What the verdict does not cover."""
        cautions = []
        if self.blind:
            cautions.append(
                f"Not compared, for too little tissue texture: {counted(len(self.blind), 'image')}, such as "
                f"{self.blind[0]}. A copy in another part would go unnoticed. Leave out each such image, as --fix "
                "does, or keep it in decisions.csv if you know that it has no copy."
            )
        vouched = len(self.uncompared) - len(self.blind)
        if vouched:
            cautions.append(f"Not compared, but kept by you or in a series that was: {counted(vouched, 'image')}.")
        if self.rejected:
            cautions.append(f"The verdict leaves out {counted(self.rejected, 'detected pair')} that you rejected.")
        if self.changed:
            changed = counted(len(self.changed), "sample")
            cautions.append(f"The split is stale: {changed} changed or excluded by you, such as {min(self.changed)}.")
        if self.unassigned:
            cautions.append(f"In no part: {counted(self.unassigned, 'sample')} that the split does not list.")
        return [*cautions, *self.notes]


def judge(
    samples: pd.DataFrame, pairs: pd.DataFrame, findings: pd.DataFrame, rounds: Sequence[Split]
) -> tuple[Leaks, tuple[RoundLeaks, ...]]:
    """Find the leaks of all the rounds together, and of each. The audit's `findings` say what it could not compare."""
    found = [_with_uncompared(_leaks(samples, pairs, one), one.rows, findings) for one in rounds]
    judged = tuple(RoundLeaks(**vars(leaks), name=one.round) for leaks, one in zip(found, rounds, strict=True))
    if len(found) == 1:
        return found[0], judged
    rows = pd.concat([one.rows for one in rounds], ignore_index=True).drop_duplicates()
    used = rows[rows["part"] != "excluded"]
    listed = rows["sample_id"].nunique()
    sizes = pd.Series(map(part_name, used["part"], used["fold"])).value_counts()
    parts: dict[str, int] = {}
    crossings: list[Crossing] = []
    without_patients: set[str] = set()
    for leaks in found:
        parts.update({name: int(sizes[name]) for name in leaks.parts})
        crossings.extend(leaks.crossings)
        without_patients.update(leaks.without_patients)
    whole = Leaks(
        clean=all(one.clean for one in found),
        parts=parts,
        crossings=tuple(crossings),
        leaking=0,
        excluded=listed - used["sample_id"].nunique(),
        unassigned=len(samples) - listed,
        without_patients=tuple(sorted(without_patients)),
    )
    whole = replace(whole, leaking=len(whole.leaking_ids()))
    return _with_uncompared(whole, rows, findings), judged


def _with_uncompared(leaks: Leaks, rows: pd.DataFrame, findings: pd.DataFrame) -> Leaks:
    used = rows["sample_id"][rows["part"] != "excluded"]
    uncompared = set(used[used.isin(samples_with(findings, *UNCOMPARED))])
    blind = uncompared & samples_with(findings, BLIND)
    return replace(
        leaks, clean=leaks.clean and not blind, uncompared=tuple(sorted(uncompared)), blind=tuple(sorted(blind))
    )


def _leaks(samples: pd.DataFrame, pairs: pd.DataFrame, one: Split) -> Leaks:
    try:
        return find_leaks(samples, pairs, one.rows)
    except BusdataError as error:
        raise BusdataError(f"Round {one.round}: {error}" if one.round else str(error)) from None
