"""Choose among the groupings of the paths: bind those beyond doubt, and find those to ask about."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from busdata.names import loose_id
from busdata.sources.folder.evidence import Ids, cuts, files_by_id, joined
from busdata.sources.folder.groupings import Certainty, Grouping, Meaning
from busdata.sources.folder.pattern import pattern
from busdata.sources.folder.pattern_writing import write_patterns

# A group that typically holds more patients than this is a site or a class, and not one woman under several ids.
_MOST_IDS = 6
_MOST_STATED_IDS = 3  # where those ids say `patient`
_MOST_OFFERED = 6


@dataclass(frozen=True)
class Proposal:
    """Patterns, and the ids that they give."""

    patterns: tuple[str, ...]
    meaning: Meaning
    ids: Ids


@dataclass
class Inference:
    bound: list[Proposal] = field(default_factory=list)
    offered: list[Proposal] = field(default_factory=list)  # the answers to a question, if there is one
    possible: Proposal | None = None  # ids that no two of these files share, but that another dataset may have


def read_ids(patterns: Sequence[str], paths: Mapping[str, str], meaning: Meaning) -> Ids:
    """By file, from the first pattern that gives one. `paths` are by file too."""
    ids: Ids = {}
    for text in patterns:
        if meaning in pattern(text).fields:
            read = pattern(text).read
            for file, path in paths.items():
                if file not in ids and (found := read(path)):
                    ids[file] = found[meaning]
    return ids


class Inferrer:
    """`paths` are by unit: a still, a file of frames, or the first file of a series.

    `patients` and `series` bind already. `stated` are the units whose patient a table or a header gives, and
    `settled` those whose patient the user has given outright.
    """

    def __init__(
        self,
        paths: Mapping[str, str],
        patients: Sequence[Ids],
        series: Sequence[Ids],
        stated: Collection[str],
        settled: Collection[str],
    ) -> None:
        self._paths, self._stated, self._settled = paths, stated, settled
        self._patients, self._series = list(patients), list(series)
        self._most_ids = _MOST_IDS
        self._join()

    def infer(self, groupings: Sequence[Grouping]) -> Inference:
        inference = Inference()
        doubtful = [grouping for grouping in groupings if not self._bind(grouping, inference)]
        plausible = [grouping for grouping in doubtful if self._is_plausible(grouping)]
        if any(grouping.raises_doubt for grouping in plausible):
            inference.offered = self._offers(plausible)
        elif not inference.bound and not self._patient_of:
            of_most = (one for one in doubtful if one.is_id and 2 * len(one.ids) >= len(self._paths))
            possible = map(self._proposal, of_most)
            inference.possible = next((proposal for proposal in possible if proposal.ids), None)
        return inference

    def _join(self) -> None:
        self._patient_of = joined(self._paths, self._patients)
        self._group_of = joined(self._paths, [*self._patients, *self._series])

    def _bind(self, grouping: Grouping, inference: Inference) -> bool:
        """False where it is left in doubt."""
        if not grouping.certainty:
            return False
        ids = self._ids(grouping)
        joins = self._joining(ids)
        if cuts(ids, self._group_of) and 2 * sum(map(len, joins)) > len(ids):
            return False
        has_stated_ids = self._most_ids == _MOST_STATED_IDS
        is_weak = grouping.certainty <= Certainty.SHAPE
        if is_weak and any(unit in self._stated or has_stated_ids for units in joins for unit in units):
            return False
        if is_weak and inference.bound and 0 < 2 * sum(map(len, joins)) < len(ids):  # namesakes, perhaps
            return False
        known = self._patient_of if grouping.meaning == "patient" else self._group_of
        is_second_id = grouping.certainty == Certainty.PATIENT and not inference.bound  # another dataset may go by it
        if not joins and not is_second_id and all(unit in known for unit in ids):
            return True
        proposal = self._proposal(grouping)
        if not _gives(proposal, ids):
            return False
        inference.bound = [earlier for earlier in inference.bound if not _covers(proposal, earlier)] + [proposal]
        (self._patients if grouping.meaning == "patient" else self._series).append(proposal.ids)
        if grouping.certainty == Certainty.PATIENT and grouping.repeats:
            self._most_ids = _MOST_STATED_IDS
        self._join()
        return True

    def _is_plausible(self, grouping: Grouping) -> bool:
        """Whether it may be the truth, and would then bind files that nothing binds yet."""
        ids = self._ids(grouping)
        joins = self._joining(ids)
        if not joins or cuts(ids, self._group_of) or self._holds_crowds(ids):
            return False
        units = [unit for group in joins for unit in group]
        if any(unit not in self._patient_of for unit in units):
            return True
        is_settled = all(unit in self._settled for unit in units)
        return grouping.joins_patients and (bool(grouping.certainty) or not is_settled)

    def _offers(self, groupings: Sequence[Grouping]) -> list[Proposal]:
        """One for each way of grouping the units. One that no pattern gives is asked about all the same."""
        wanted: dict[frozenset[frozenset[str]], Grouping] = {}
        for grouping in groupings:
            for variant in (grouping, *filter(self._is_plausible, grouping.narrower())):
                wanted.setdefault(_groups(self._ids(variant)), variant)
        offers: dict[frozenset[frozenset[str]], Proposal] = {}
        unwritten = []
        for grouping in list(wanted.values())[:_MOST_OFFERED]:
            proposal = self._proposal(grouping)
            is_exact = _gives(proposal, self._ids(grouping))
            if is_exact or (len(proposal.patterns) == 1 and self._joining(proposal.ids)):
                offers.setdefault(_groups(proposal.ids), proposal)
            if not is_exact:
                unwritten.append(Proposal((), grouping.meaning, self._ids(grouping)))
        return [*offers.values(), *unwritten]

    def _ids(self, grouping: Grouping) -> Ids:
        return {unit: grouping.ids[path] for unit, path in self._paths.items() if path in grouping.ids}

    def _proposal(self, grouping: Grouping) -> Proposal:
        patterns = write_patterns(grouping, list(self._paths.values()))
        ids = read_ids(patterns, self._paths, grouping.meaning)
        return Proposal(tuple(patterns), grouping.meaning, {unit: loose_id(one) for unit, one in ids.items()})

    def _joining(self, ids: Ids) -> list[list[str]]:
        """Those of its groups that hold units which nothing else joins."""
        groups = files_by_id(ids).values()
        return [units for units in groups if len({self._group_of.get(unit, unit) for unit in units}) > 1]

    def _holds_crowds(self, ids: Ids) -> bool:
        groups = files_by_id(ids).values()
        patients = [len({self._patient_of[unit] for unit in units if unit in self._patient_of}) for units in groups]
        return median(patients) > self._most_ids


def _groups(ids: Ids) -> frozenset[frozenset[str]]:
    return frozenset(map(frozenset, files_by_id(ids).values()))


def _gives(proposal: Proposal, ids: Ids) -> bool:
    """Whether the patterns group these units as `ids` do."""
    return _groups(ids) == _groups({unit: one for unit, one in proposal.ids.items() if unit in ids})


def _covers(wider: Proposal, narrower: Proposal) -> bool:
    """Whether `wider` binds all that `narrower` does, as a patient's folder does her exams' numbers."""
    groups = files_by_id(narrower.ids).values()
    return all(units[0] in wider.ids and len({wider.ids.get(unit) for unit in units}) == 1 for units in groups)
