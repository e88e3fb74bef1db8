"""Choose among the groupings of the paths: bind those beyond doubt, and find those to ask about."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from statistics import median

from busdata.names import loose_id
from busdata.sources.folder.evidence import Ids, cuts, files_by_id, joined, kept_apart
from busdata.sources.folder.fields import is_known, may_be_name
from busdata.sources.folder.groupings import Certainty, Grouping, Meaning
from busdata.sources.folder.pattern import pattern
from busdata.sources.folder.pattern_writing import write_patterns

# A group that typically holds more patients than this is a site or a class, not one woman with an id for each study.
_MOST_IDS = 40
_MOST_STATED_IDS = 3  # where those ids say `patient`
_MOST_IDS_OF_FEW, _FEW_GROUPS = 6, 3  # where there are too few groups to be a dataset's patients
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
    possible: Proposal | None = None  # ids that bind nothing more here, but that another dataset may have


def ids_by_pattern(patterns: Sequence[str], paths: Mapping[str, str], meaning: Meaning, is_inferred: bool) -> list[Ids]:
    """The ids of each pattern that gives any, by file. `paths` are by file too.

    A pattern that `is_inferred` may fit names of another shape, so it takes no word such as `IMG` for an id.
    """
    all_ids = []
    for text in patterns:
        if meaning in pattern(text).fields:
            ids = {file: fields[meaning] for file, fields in pattern(text).read_all(paths).items()}
            all_ids.append(_without_known_words(ids) if is_inferred else ids)
    return [ids for ids in all_ids if ids]


def first_ids(all_ids: Sequence[Ids]) -> Ids:
    """For each file, the first id that it has."""
    first: Ids = {}
    for ids in all_ids:
        first |= {file: one for file, one in ids.items() if file not in first}
    return first


def as_keys(all_ids: Sequence[Ids]) -> list[Ids]:
    """The ids as they are compared."""
    return [{file: loose_id(one) for file, one in ids.items()} for ids in all_ids]


def read_ids(patterns: Sequence[str], paths: Mapping[str, str], meaning: Meaning, is_inferred: bool = False) -> Ids:
    return first_ids(ids_by_pattern(patterns, paths, meaning, is_inferred))


def keys_by_pattern(
    patterns: Sequence[str], paths: Mapping[str, str], meaning: Meaning, is_inferred: bool
) -> list[Ids]:
    return as_keys(ids_by_pattern(patterns, paths, meaning, is_inferred))


def _without_known_words(ids: Ids) -> Ids:
    """Among names, one such as Day or Long is a name too, and so is TS among initials."""
    wordy = {one for one in set(ids.values()) if not any(map(str.isdigit, one))}
    known = {one for one in wordy if is_known(one)}
    if known < wordy:
        lengths = set(map(len, wordy - known))
        known = {one for one in known if not may_be_name(one) and lengths != {len(one)}}
    return {file: one for file, one in ids.items() if one not in known}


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
        self._says_patient = False  # ids such as P07 bind
        self._join()

    def infer(self, groupings: Sequence[Grouping]) -> Inference:
        """Bind the sure groupings in their order. Then see whether any of the others would bind more."""
        inference = Inference()
        for grouping in groupings:
            if self._is_sure(grouping):
                self._bind(grouping, inference)
        plausible = [grouping for grouping in groupings if self._is_plausible(grouping)]
        if any(grouping.raises_doubt for grouping in plausible) or (plausible and self._has_namesakes()):
            inference.offered = self._offers(plausible)
        else:
            inference.possible = self._possible(groupings)
        return inference

    def overlooked(self, groupings: Sequence[Grouping]) -> list[Proposal]:
        """Ids such as P07, where they join files that nothing else does."""
        explicit = (grouping for grouping in groupings if grouping.certainty == Certainty.PATIENT)
        return [self._proposal(grouping) for grouping in explicit if self._joining(self._ids(grouping))]

    def _join(self) -> None:
        self._patient_of = joined(self._paths, self._patients)
        self._group_of = joined(self._paths, [*self._patients, *self._series])

    def _has_namesakes(self) -> bool:
        """Whether two units that nothing joins differ only by their extension, as 001.jpg and 001.bmp do."""
        return len(set(self._paths.values())) < len(self._paths) and bool(self._joining(dict(self._paths)))

    def _is_sure(self, grouping: Grouping) -> bool:
        """Whether it is beyond doubt also in the light of what binds already."""
        if not grouping.certainty:
            return False
        ids = self._ids(grouping)
        joining = list(chain(*self._joining(ids)))
        joins_most = 2 * len(joining) > len(ids)
        if joins_most and cuts(ids, self._group_of):
            return False
        known = [unit for unit in joining if unit in self._patient_of]
        if grouping.certainty > Certainty.SHAPE or not known:
            return True
        # By its shape alone, it overrules no stated id. Where it joins only a few others, they may be namesakes.
        return joins_most and not self._says_patient and not any(unit in self._stated for unit in known)

    def _bind(self, grouping: Grouping, inference: Inference) -> None:
        """Unless it adds nothing, or no pattern gives it."""
        ids = self._ids(grouping)
        known = self._patient_of if grouping.meaning == "patient" else self._group_of
        is_second_id = grouping.certainty == Certainty.PATIENT and not inference.bound  # another dataset may go by it
        if not (is_second_id or self._joining(ids) or any(unit not in known for unit in ids)):
            return
        proposal = self._proposal(grouping, is_inferred=True)
        if not _gives(proposal, ids):
            return
        inference.bound = [earlier for earlier in inference.bound if not _covers(proposal, earlier)] + [proposal]
        if grouping.meaning == "patient":
            self._patients.append(proposal.ids)
        else:
            self._series.append(proposal.ids)
        self._says_patient |= grouping.certainty == Certainty.PATIENT and grouping.repeats
        self._join()

    def _possible(self, groupings: Sequence[Grouping]) -> Proposal | None:
        """Ids in the paths of most units, which no pattern gives yet."""
        if self._says_patient or all(unit in self._settled for unit in self._paths):
            return None
        for grouping in groupings:
            ids = self._ids(grouping)
            if (
                grouping.is_id
                and 2 * len(ids) >= len(self._paths)
                and not cuts(ids, self._group_of)
                and not self._holds_crowds(ids)
            ):
                is_given = any(ids.items() <= known.items() for known in (*self._patients, *self._series))
                proposal = None if is_given else self._proposal(grouping)
                return proposal if proposal and proposal.ids else None
        return None

    def _is_plausible(self, grouping: Grouping) -> bool:
        """Whether it may be the truth, and would then bind files that nothing binds yet."""
        ids = self._ids(grouping)
        joins = self._joining(ids)
        if not joins or self._holds_crowds(ids):
            return False
        units = [unit for group in joins for unit in group]
        are_mostly_grouped = 2 * sum(unit in self._group_of for unit in units) >= len(units)
        if are_mostly_grouped and cuts(ids, self._group_of):  # a few known groups say nothing of all the other files
            return False
        if any(unit not in self._patient_of for unit in units):
            return True
        is_settled = all(unit in self._settled for unit in units)
        return grouping.joins_patients and (bool(grouping.certainty) or not is_settled)

    def _offers(self, groupings: Sequence[Grouping]) -> list[Proposal]:
        """One for each way of grouping the units. One that no pattern gives is asked about all the same."""
        wanted: dict[frozenset[frozenset[str]], Grouping] = {}
        for grouping in [one for one in groupings if not one.counts_frames] or groupings:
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
        plainest = sorted(offers.values(), key=lambda offer: (len(offer.patterns), -len(offer.ids)))
        return [*plainest, *unwritten]

    def _ids(self, grouping: Grouping) -> Ids:
        return {unit: grouping.ids[path] for unit, path in self._paths.items() if path in grouping.ids}

    def _proposal(self, grouping: Grouping, is_inferred: bool = False) -> Proposal:
        """The plainest patterns that give the grouping, or else come near it.

        An inferred one that is of numbers must fit nothing else, whereas a name may lack the field, as Day does.
        """
        are_names = all(spans[-1].field.kind == "name" for spans in grouping.spans.values())
        plain = self._written(grouping, is_inferred, strict=is_inferred and not are_names)
        if _gives(plain, self._ids(grouping)):
            return plain
        strict = self._written(grouping, is_inferred, strict=True)
        return strict if _gives(strict, self._ids(grouping)) else plain

    def _written(self, grouping: Grouping, is_inferred: bool, strict: bool) -> Proposal:
        """Every pattern that fits a file applies, so the ids are those of the groups that they all make."""
        patterns = write_patterns(grouping, list(self._paths.values()), strict)
        all_ids = kept_apart(keys_by_pattern(patterns, self._paths, grouping.meaning, is_inferred))
        ids: Ids = {}
        names: dict[int, str] = {}
        for unit, group in joined(self._paths, all_ids, pooled=True).items():
            ids[unit] = names.setdefault(group, next(keys[unit] for keys in all_ids if unit in keys))
        return Proposal(tuple(patterns), grouping.meaning, ids)

    def _joining(self, ids: Ids) -> list[list[str]]:
        """Those of its groups that hold units which nothing else joins."""
        groups = files_by_id(ids).values()
        return [units for units in groups if len({self._group_of.get(unit, unit) for unit in units}) > 1]

    def _holds_crowds(self, ids: Ids) -> bool:
        groups = files_by_id(ids).values()
        patients = [len({self._patient_of[unit] for unit in units if unit in self._patient_of}) for units in groups]
        if self._says_patient:
            return median(patients) > _MOST_STATED_IDS
        return median(patients) > (_MOST_IDS if len(groups) > _FEW_GROUPS else _MOST_IDS_OF_FEW)


def _groups(ids: Ids) -> frozenset[frozenset[str]]:
    """Those of several files."""
    return frozenset(frozenset(files) for files in files_by_id(ids).values() if len(files) > 1)


def _gives(proposal: Proposal, ids: Ids) -> bool:
    """Whether the patterns group these units as `ids` do."""
    given = {unit: one for unit, one in proposal.ids.items() if unit in ids}
    return len(given) == len(ids) and _groups(ids) == _groups(given)


def _covers(wider: Proposal, narrower: Proposal) -> bool:
    """Whether `wider` binds all that `narrower` does, as a patient's folder does her exams' numbers."""
    groups = files_by_id(narrower.ids).values()
    return all(units[0] in wider.ids and len({wider.ids.get(unit) for unit in units}) == 1 for units in groups)
