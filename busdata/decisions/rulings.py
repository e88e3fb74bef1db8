"""Decisions set against the samples as they are now: which of them apply, and to what."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from busdata.decisions.record import PAIR_VERBS, VERBS_OF_TWO, Decision, Mention, Verb
from busdata.decisions.subjects import Fate, Match, Subject, Subjects
from busdata.errors import BusdataError

# These cannot cause a leak, so they outlast a change of pixels, with a warning.
CAUTIOUS = ("confirm", "exclude", "merge")


@dataclass(frozen=True)
class Ruling:
    decision: Decision  # as it was written
    matches: tuple[Match, ...]  # one for each mention
    applies: bool

    @property
    def subjects(self) -> list[Subject]:
        return [match.subject for match in self.matches if match.subject]

    @property
    def current(self) -> Decision:
        """The decision with the present names and pins of whatever has kept its pixels."""
        mentions = (
            subject.mention if subject and fate != "changed" else mention
            for mention, (fate, subject) in zip(self.decision.mentions, self.matches, strict=True)
        )
        return replace(self.decision, mentions=tuple(mentions))

    def names(self, fate: Fate) -> list[str]:
        return [one.name for one, match in zip(self.decision.mentions, self.matches, strict=True) if match.fate == fate]


class DecidedPairs:
    """Rulings on pairs, by pixels: an identical twin shares the ruling, whichever of the two the table lists."""

    def __init__(self, rulings: Iterable[Ruling]) -> None:
        self.rulings = list(rulings)
        self._sides: dict[str, set[tuple[int, int]]] = defaultdict(set)
        for number, ruling in enumerate(self.rulings):
            for side, subject in enumerate(ruling.subjects):
                for frame in subject.frames:
                    self._sides[frame].add((number, side))

    def between(self, first: Collection[str], second: Collection[str]) -> list[int]:
        """The positions of the rulings that join one of the `first` frames to one of the `second`."""
        here, there = ({side for frame in frames for side in self._sides.get(frame, ())} for frames in (first, second))
        return sorted({number for number, side in here if (number, 1 - side) in there})


def rule(decisions: Sequence[Decision], samples: pd.DataFrame) -> list[Ruling]:
    """A ruling on each decision. Those that are impossible or contradict each other are refused."""
    if not decisions:
        return []
    subjects = Subjects(samples)
    rulings = [_ruling(decision, subjects) for decision in decisions]
    for ruling in in_force(rulings, *VERBS_OF_TWO):
        _require_pair(ruling)
    for ruling in in_force(rulings, "exclude"):
        _require_whole_file(ruling, samples)
    _require_one_label(in_force(rulings, "relabel"))
    rejected = DecidedPairs(in_force(rulings, "reject"))
    return [_against(rejected, one) if one.applies and one.decision.verb == "confirm" else one for one in rulings]


def in_force(rulings: Iterable[Ruling], *verbs: Verb | str) -> list[Ruling]:
    return [ruling for ruling in rulings if ruling.applies and ruling.decision.verb in verbs]


def _ruling(decision: Decision, subjects: Subjects) -> Ruling:
    matches = tuple(_find(subjects, mention, decision.verb) for mention in decision.mentions)
    if edited := Ruling(decision, matches, applies=False).names("edited"):
        raise BusdataError(
            f"{decision.where} names {edited[0]}, but carries the pixels of another sample, as a copied line does. "
            "Clear its cells under sample_pixels and other_pixels."
        )
    found = all(subject and (fate != "changed" or decision.verb in CAUTIOUS) for fate, subject in matches)
    merged = len(matches) == 2 and found and _within_one(matches) and any(fate != "same" for fate, _ in matches)
    return Ruling(decision, matches, found and not merged and not decision.undone)


def _find(subjects: Subjects, mention: Mention, verb: Verb) -> Match:
    """A merge keeps to its own sample, since a twin may be filed under another patient.

    If that was renamed and cannot be told from its twins, any of them will do: their pixels keep them in one group.
    """
    match = subjects.find(mention, any_holder=verb in PAIR_VERBS)
    if verb == "merge" and match.fate == "ambiguous":
        return subjects.find(mention, any_holder=True)
    return match


def _within_one(matches: Iterable[Match]) -> bool:
    return len({subject.unit for _, subject in matches if subject}) == 1


def _require_pair(ruling: Ruling) -> None:
    (a, b), where = ruling.subjects, ruling.decision.where
    if _within_one(ruling.matches):
        raise BusdataError(f"{where} pairs {a.unit} with itself. Name two different stills or series.")
    if ruling.decision.verb == "reject" and a.frames & b.frames:
        raise BusdataError(
            f"{where} rejects {a.mention.name} and {b.mention.name}, which hold identical pixels and so always "
            "stay together. Remove the line, or exclude one of them."
        )


def _require_whole_file(ruling: Ruling, samples: pd.DataFrame) -> None:
    [subject] = ruling.subjects
    sample = samples.iloc[subject.rows[0]]
    if subject.mention.name not in (subject.unit, f"{sample['dataset']}/{sample['path']}"):
        raise BusdataError(
            f"{ruling.decision.where} excludes {subject.mention.name}, one frame of a file, and a file is only "
            f"excluded whole. Name {subject.unit} instead, or remove the line."
        )


def _require_one_label(rulings: Iterable[Ruling]) -> None:
    first: dict[int, Ruling] = {}
    for ruling in rulings:
        for row in ruling.subjects[0].rows:
            if first.setdefault(row, ruling).decision.label != ruling.decision.label:
                raise _contradiction(ruling, first[row])


def _against(rejected: DecidedPairs, confirmation: Ruling) -> Ruling:
    """A confirmation of earlier pixels yields to a rejection of the present ones."""
    if not (clashes := rejected.between(*(subject.frames for subject in confirmation.subjects))):
        return confirmation
    if confirmation.names("changed"):
        return replace(confirmation, applies=False)
    raise _contradiction(confirmation, rejected.rulings[clashes[0]])


def _contradiction(*rulings: Ruling) -> BusdataError:
    earlier, later = sorted((ruling.decision for ruling in rulings), key=lambda one: one.line)
    there = f"line {earlier.line}" if earlier.file == later.file else earlier.where
    return BusdataError(f"{later.where} ({_gist(later)}) contradicts {there} ({_gist(earlier)}). Remove one of them.")


def _gist(decision: Decision) -> str:
    names = " and ".join(mention.name for mention in decision.mentions)
    return f"{decision.verb} {names}" + f" as {decision.label}" * bool(decision.label)
