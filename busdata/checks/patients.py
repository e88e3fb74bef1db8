"""The questions about patients that are still open: those within each dataset, and those between datasets."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from busdata.findings import Finding
from busdata.graph import components
from busdata.ingestion.dataset import Dataset
from busdata.ingestion.samples import Reading
from busdata.questions import Answer, Keywords, Question
from busdata.sources import is_recognised
from busdata.sources.folder.evidence import cuts, files_by_id
from busdata.sources.record import Doubt, series_key
from busdata.store.digests import value_digest
from busdata.wording import counted

File = tuple[str, str]  # a dataset's name, and a path in it
Groups = Mapping[File, int]


def open_questions(
    readings: Sequence[Reading], samples: pd.DataFrame, groups: pd.DataFrame, workspace: Path
) -> tuple[Question, ...]:
    """`groups` are those of `samples`. A doubt lapses where no answer would join more than they do."""
    own = [reading for reading in readings if reading.is_private]
    doubts = [(reading, doubt) for reading in readings for doubt in reading.rule.doubts]
    if not doubts and len(own) < 2:
        return ()
    files = zip(samples["dataset"].tolist(), samples["path"].tolist(), strict=True)
    group_of = dict(zip(files, groups["split_group"].tolist(), strict=True))
    where = {} if workspace == Path("manifests") else {"manifests": str(workspace)}
    within = [
        _question(reading, doubt, where) for reading, doubt in doubts if _is_open(reading.dataset, doubt, group_of)
    ]
    return (*within, *_between_datasets(own, group_of, where))


def as_finding(question: Question) -> Finding:
    message = f"{question.text} Until you answer, no split is called clean; busdata audit prints the answers."
    return Finding("question", message, dataset=question.dataset)


def doubts_digest(readings: Sequence[Reading]) -> str:
    """Of all that the questions depend on besides the samples, since an answer may change no sample."""
    return value_digest(
        [
            (reading.dataset.cohort, [doubt.text for doubt in reading.rule.doubts], reading.rule.possible_patterns)
            for reading in readings
        ]
    )


def _is_open(dataset: Dataset, doubt: Doubt, group_of: Groups) -> bool:
    """A grouping that other evidence bears out needs no answer, and rules out those that cut through it."""
    borne_out, unproven = [], []
    for ids in doubt.groupings:
        groups = ({group_of.get((dataset.name, path)) for path in paths} for paths in files_by_id(ids).values())
        if any(len(found - {None}) > 1 for found in groups):
            unproven.append(ids)
        else:
            borne_out.append(ids)
    return not doubt.groupings or any(not any(cuts(ids, known) for known in borne_out) for ids in unproven)


def _question(reading: Reading, doubt: Doubt, where: Keywords) -> Question:
    call = _call(reading, where)
    answers = (Answer(choice.meaning, ({**call, **choice.options},)) for choice in doubt.choices)
    return Question(doubt.text, tuple(answers), reading.dataset.name)


def _call(reading: Reading, where: Keywords) -> Keywords:
    """The keywords by which `ingest` finds the dataset again."""
    dataset = reading.dataset
    source = {} if is_recognised(reading.tree, dataset.source) else {"source": dataset.source}
    return {"paths": [dataset.root], **source, **where}


def _between_datasets(readings: Sequence[Reading], group_of: Groups, where: Keywords) -> Iterator[Question]:
    """One question for each set of datasets that have ids in common, where nothing says that they are the same."""
    holders: dict[str, dict[int, str]] = defaultdict(dict)  # for each id, a file of each dataset that has it
    for number, reading in enumerate(readings):
        for key, path in _ids(reading):
            holders[key].setdefault(number, path)
    examples: dict[tuple[int, int], list[tuple[File, File]]] = defaultdict(list)
    for paths in holders.values():
        for first, second in combinations(paths, 2):
            one, other = (readings[first].dataset.name, paths[first]), (readings[second].dataset.name, paths[second])
            if group_of.get(one) != group_of.get(other) and _is_unanswered(readings[first], readings[second]):
                examples[first, second].append((one, other))
    if not examples:
        return
    ends = np.array(list(examples))
    linked = components(len(readings), ends[:, 0], ends[:, 1])
    for number in sorted(set(linked[ends[:, 0]])):
        shared = [pair for (first, _), pairs in examples.items() if linked[first] == number for pair in pairs]
        members = [reading for reading, own in zip(readings, linked, strict=True) if own == number]
        yield _cohort_question(members, shared, where)


def _ids(reading: Reading) -> Iterator[tuple[str, str]]:
    """Each id of a patient or of a named series, with a file that has it."""
    for record in reading.records:
        for key in record.patient_keys:
            yield key, record.path
        if record.series and record.private and record.series_from != "folder" and not record.patient:
            yield series_key(record.series), record.path
    for path, key in reading.rule.possible_keys.items():
        yield key, path


def _is_unanswered(first: Reading, second: Reading) -> bool:
    """Only two different cohorts say that equal ids are different people."""
    cohorts = {first.dataset.cohort, second.dataset.cohort}
    return None in cohorts or len(cohorts) == 1


def _cohort_question(readings: Sequence[Reading], shared: Sequence[tuple[File, File]], where: Keywords) -> Question:
    datasets = [reading.dataset for reading in readings]
    cohort = next((dataset.cohort for dataset in datasets if dataset.cohort), datasets[0].name)
    same, apart = [], []
    for reading in readings:
        dataset, possible = reading.dataset, list(reading.rule.possible_patterns)
        call = _call(reading, where)
        joining: dict[str, object] = {} if dataset.cohort == cohort else {"cohort": cohort}
        if possible:
            joining["pattern"] = possible
        if joining:
            same.append({**call, **joining})
        if dataset.cohort is None:
            apart.append({**call, "cohort": dataset.name})
        elif possible:
            apart.append({**call, "no_patients": True})
    one, other = ("/".join(file) for file in shared[0])
    names = ", ".join(dataset.name for dataset in datasets[:-1])
    text = (
        f"{names} and {datasets[-1].name} have {counted(len(shared), 'id')} in common, such as that of {one} and "
        f"{other}. Are they the same patients?"
    )
    answers = (
        Answer("Yes: equal ids are one patient.", tuple(same)),
        Answer("No: each dataset numbers its own patients.", tuple(apart)),
    )
    return Question(text, answers)
