"""What tables and DICOM headers state about each file's patient, and which of it cannot be believed."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Literal

import numpy as np

from busdata.graph import components
from busdata.media.dicom_header import Header
from busdata.names import exact_id, loose_id
from busdata.sources.folder.tables import Join

Ids = dict[str, str]  # by file
IdKind = Literal["table", "PatientID", "PatientName", "StudyInstanceUID", "case"]

_OF_PATIENTS: tuple[IdKind, ...] = ("PatientID", "PatientName")
_FEW = 3  # so many patients under one id may be one woman under several
_SHARE, _MANY = 0.1, 12  # more than a few are in doubt from this share of all the patients, or from this number


def stated_ids(headers: Mapping[str, Header], join: Join) -> dict[IdKind, Ids]:
    """As they are written. A `case` column is apart from the table's patients, since it may count lesions."""
    stated: dict[IdKind, Ids] = {"table": {}, "PatientID": {}, "PatientName": {}, "StudyInstanceUID": {}, "case": {}}
    for image, facts in join.facts.items():
        if "patient" in facts.values:
            stated["case" if facts.may_count_lesions else "table"][image] = facts.values["patient"]
        if facts.person:
            stated["PatientName"][image] = facts.person
    for image, header in headers.items():
        values: dict[IdKind, str | None] = {
            "PatientID": header.patient_id,
            "PatientName": header.person,
            "StudyInstanceUID": header.study_uid,
        }
        for kind, value in values.items():
            if value:
                stated[kind][image] = value
    return stated


def joined(files: Collection[str], all_ids: Iterable[Mapping[str, str]], pooled: bool = False) -> dict[str, int]:
    """A number for each file that has any id, shared by the files that those ids join.

    Each mapping has ids of its own, unless they are `pooled`.
    """
    position = {file: at for at, file in enumerate(files)}
    edges = []
    first: dict[str, int] = {}
    for ids in all_ids:
        if not pooled:
            first = {}
        for file, one in ids.items():
            if file in position:
                edges.append((position[file], first.setdefault(one, position[file])))
    ends = np.array(edges, np.intp).reshape(-1, 2)
    group = components(len(position), ends[:, 0], ends[:, 1]).tolist()
    have_an_id = set(ends[:, 0].tolist())
    return {file: group[at] for file, at in position.items() if at in have_an_id}


def kept_apart(all_keys: Iterable[Ids]) -> list[Ids]:
    """Ids that can be pooled. A table's 7 is the folder P07, unless the two number the patients differently."""
    kept: list[Ids] = []
    for number, keys in enumerate(all_keys):
        if any(_disagree(keys, earlier) for earlier in kept):
            keys = {file: f"{number}: {key}" for file, key in keys.items()}
        kept.append(keys)
    return kept


def _disagree(first: Ids, second: Ids) -> bool:
    shared = set(first.values()) & set(second.values())
    differing = ({first[file], second[file]} for file in first.keys() & second.keys() if first[file] != second[file])
    return any(not shared.isdisjoint(both) for both in differing)


def files_by_id(ids: Mapping[str, str]) -> dict[str, list[str]]:
    files = defaultdict(list)
    for file, one in ids.items():
        files[one].append(file)
    return files


def cuts(ids: Mapping[str, str], group_of: Mapping[str, Hashable]) -> bool:
    """Whether `ids` cut through most of the groups, as the number of an image within each patient's files does."""
    values = defaultdict(list)
    for file, group in group_of.items():
        values[group].append(ids.get(file))
    touched = [found for found in values.values() if len(found) > 1 and any(found)]
    return 2 * sum(len(set(found)) > 1 for found in touched) > len(touched)


@dataclass(frozen=True)
class Suspect:
    """One value on too many files to be one patient's. It is a dummy, or else in doubt."""

    kind: IdKind
    value: str
    files: list[str]
    patients: int  # that other evidence tells apart among those files
    is_dummy: bool

    def column(self, join: Join) -> str:
        """What `--column patient=` names in order to vouch for it."""
        return join.patient_header if self.kind in ("table", "case") else self.kind


def find_suspects(
    units: Collection[str], stated: Mapping[IdKind, Ids], in_paths: Ids, may_be_several: bool
) -> Iterator[Suspect]:
    """Find the values that are on all the files, or on many of the patients that other evidence tells apart.

    `in_paths` are the ids beyond doubt in the paths. `may_be_several` says that one patient would be a surprise.
    """
    varying = {kind: ids for kind, ids in stated.items() if len(set(ids.values())) > 1}
    for kind, all_ids in stated.items():
        ids = {unit: all_ids[unit] for unit in units if unit in all_ids}
        if not ids or (kind == "table" and kind in varying):
            continue
        named = joined(units, [in_paths, varying.get("table", {})])
        if not named and kind != "table":
            named = joined(units, [stated["table"]])
        in_headers = [varying.get(other, {}) for other in _OF_PATIENTS if other != kind]
        told_apart = named or joined(units, in_headers)
        everybody = len(set(told_apart.values()))
        for value, files in files_by_id(ids).items():
            patients = len({told_apart[file] for file in files if file in told_apart})
            is_on_all = len(files) == len(ids) > 1
            is_on_most = patients > _FEW and 2 * patients > everybody
            is_on_many = bool(named) and patients > max(_FEW, min(_MANY, _SHARE * everybody))
            is_contradicted = is_on_all and patients > 1 and kind != "PatientName"
            is_alone = (
                is_on_all and 2 * len(files) > len(units) and not patients and may_be_several and kind != "PatientName"
            )
            if not (is_on_most or is_on_many or is_contradicted or is_alone):
                continue
            spans_patients = kind == "StudyInstanceUID" and patients > 1  # by the standard, a study is one patient's
            counts_lesions = kind == "case" and is_on_many
            is_dummy = spans_patients or counts_lesions or (is_on_most and bool(named) and kind != "table")
            yield Suspect(kind, value, files, patients, is_dummy)
            if counts_lesions:
                break


def lookalikes(ids: Ids, join: Join) -> list[list[str]]:
    """The files of ids such as 007 and 7, where one table writes both and so may mean two patients."""
    spellings: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for patient, files in files_by_id(ids).items():
        for table in {join.facts[file].patient_table for file in files}:
            spellings[table, loose_id(patient)][exact_id(patient)] += files
    return [list(chain(*found.values())) for found in spellings.values() if len(found) > 1]
