"""The patients and series that a split's own tables give. They bind it, and what they leave in doubt is asked about.

No id leaves this module as it is written: only the samples that each one links do.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from busdata.errors import BusdataError
from busdata.names import is_placeholder, loose_id
from busdata.sources import columns
from busdata.sources.folder.evidence import cuts
from busdata.sources.id_columns import groups_like_ids, looks_like_ids
from busdata.sources.table import Table, compact
from busdata.splits.doubts import ColumnAnswer, ColumnDoubt, Command
from busdata.splits.external.entries import StatedColumns
from busdata.splits.external.index import IdField, SampleIndex
from busdata.splits.external.tables import dataset_column, placing_columns
from busdata.splits.stored import listed_groups
from busdata.wording import counted

Cells = tuple[str, ...]
Groups = list[set[str]]  # the ids of the samples that each patient or series links
_FIELDS: tuple[IdField, ...] = ("patient", "series")
_FEW = 3  # so many rows or patients under one id may be one woman's
_MOST_PATIENTS = 6  # under one value, on average; a column with more holds sites, classes or a counter
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")


@dataclass(frozen=True)
class MatchedTable:
    """A table whose rows have found their samples."""

    table: Table
    names: int  # the column by which they found them
    samples: Mapping[Cells, set[str]]  # by the cells of each row that has any
    absent: Sequence[int] = ()  # the columns that name files which are not here
    further: Sequence[int] = ()  # and those that name further samples

    @property
    def title(self) -> str:
        return Path(self.table.name).name


# A source: the tables that number their patients alike, which are the split's own, or one that lies beside it.
Tables = Sequence[MatchedTable]


@dataclass(frozen=True)
class Binding:
    """What the ids of a split's tables come to."""

    groups: dict[IdField, Groups]
    doubts: list[ColumnDoubt]
    notes: list[str]  # on the dummies
    tables: list[str]  # those beside the split that gave ids


class _Claim(NamedTuple):
    """A row's id, which may be unique only within the row's dataset or patient."""

    key: str  # as ids are compared; empty for a placeholder
    dataset: str
    patient: str
    samples: set[str]
    cell: str  # as it is written
    header: str
    table: MatchedTable


class _Doubt(NamedTuple):
    field: str
    header: str
    text: str
    otherwise: str = ""  # the header that holds the field if this one does not


def bind(own: Sequence[MatchedTable], beside: Sequence[MatchedTable], index: SampleIndex, command: Command) -> Binding:
    """Find the samples that the ids in a split's `own` tables and in those `beside` it link, and what may link more."""
    sources = [own, *([table] for table in beside)]
    binder = _Binder(sources, index, command.columns)
    groups = {name: binder.groups(name) for name in _FIELDS}
    doubts = []
    for doubt in binder.doubts():
        yes, no = _answers(doubt, command)
        answered = _Binder(sources, index, yes.column)
        linked = answered.groups("patient") + answered.groups("series")
        doubts.append(ColumnDoubt(doubt.field, doubt.text, yes, no, linked))
    used = [matched.table.name for matched in beside if matched.table.name in binder.used]
    return Binding(groups, doubts, binder.notes, used)


def _answers(doubt: _Doubt, command: Command) -> tuple[ColumnAnswer, ColumnAnswer]:
    """Give the answer that links more, and the one that does not."""
    if doubt.field == "dataset":
        yes = command.answer("Yes: equal ids are one patient or series.", doubt.field, "")
        return yes, command.answer("No: each dataset numbers its own.", doubt.field, doubt.header)
    yes = command.answer(f"Yes: '{doubt.header}' holds the {doubt.field}.", doubt.field, doubt.header)
    return yes, command.answer("No.", doubt.field, doubt.otherwise)


def with_listed_ids(samples: pd.DataFrame, groups: Mapping[IdField, Groups]) -> pd.DataFrame:
    """Add the links of a split's tables to the samples. A patient or series is called after its first sample."""
    links = []
    called: dict[IdField, dict[str, str]] = {name: {} for name in _FIELDS}
    for name, own in groups.items():
        for number, group in enumerate(own):
            links += [(sample, f"{name} {number}") for sample in group]
            called[name] |= dict.fromkeys(group, f"listed:of {min(group)}")
    if not links:
        return samples
    ids = samples["sample_id"]
    return samples.assign(
        patient_id=samples["patient_id"].fillna(ids.map(called["patient"]).astype("str")),
        series_id=samples["series_id"].fillna(ids.map(called["series"]).astype("str")),
        listed_group=listed_groups(ids, links),
    )


class _Binder:
    """Reads the ids of the tables, under one set of --column options."""

    def __init__(self, sources: Sequence[Tables], index: SampleIndex, stated: StatedColumns) -> None:
        self._index = index
        self._sources = [[self._under(matched, stated) for matched in source] for source in sources]
        self._suspects: list[_Doubt] = []
        self.notes: list[str] = []
        self.used: set[str] = set()  # the names of the tables that give ids

    def _under(self, matched: MatchedTable, stated: StatedColumns) -> MatchedTable:
        """Apply the --column options to a table, and what the user told `ingest` if it is a dataset's."""
        told = {**self._index.stated_columns(matched.table.name), **stated}
        return replace(matched, table=columns.with_stated(matched.table, told))

    def groups(self, name: IdField) -> Groups:
        """Find the samples of each patient or series.

        Equal ids bind across the tables and to the workspace's, unless those evidently number differently.
        """
        numberings: list[dict[str, list[_Claim]]] = []
        for source in self._sources:
            claims = self._believed_claims(source, name)
            if not claims:
                continue
            alike = next((one for one in numberings if not _renumbers(_samples(claims), _samples(one))), None)
            if alike is None:
                numberings.append(claims)
                continue
            for key, own in claims.items():
                alike[key] += own
        groups: Groups = []
        for claims in numberings:
            groups += self._with_known(claims, name)
        return groups

    def _with_known(self, claims: Mapping[str, list[_Claim]], name: IdField) -> Iterator[set[str]]:
        """Give each id's samples, with those that have it in the workspace, in the same dataset or cohort."""
        listed, scope_of = _samples(claims), self._index.scope_of
        known = {scope: ids for scope, ids in self._index.known_ids(name).items() if not _renumbers(listed, ids)}
        for key, own in claims.items():
            groups = _told_apart(own)
            for scope, ids in known.items():
                if key in ids:
                    here = [group for group in groups if scope in map(scope_of, group)]
                    if len(here) == 1:
                        here[0] |= ids[key]
            yield from groups

    def _believed_claims(self, source: Tables, name: IdField) -> dict[str, list[_Claim]]:
        """Gather a source's claims by their ids, less placeholders and a dummy."""
        claims: dict[str, list[_Claim]] = defaultdict(list)
        for matched in source:
            for claim in self._claims(matched, name):
                claims[claim.key].append(claim)
        if not claims:
            return claims
        commonest = max(claims.values(), key=len)
        first = commonest[0]
        if not first.key:
            if len(claims) == 1 and first.cell:
                self._note_dummy(commonest, name)
        elif name not in first.table.table.stated and self._is_suspect(commonest, claims, name):
            del claims[first.key]
        claims.pop("", None)
        return claims

    def _is_suspect(self, own: list[_Claim], claims: Mapping[str, list[_Claim]], name: IdField) -> bool:
        """Whether the id of the `own` claims is not to be believed, which is then noted or asked about.

        One id on most of the known patients is a dummy, as are zeros on every row. Any other on every row may be.
        """
        if len(own) <= _FEW or len(_told_apart(own)) > 1:
            return False
        first, samples = own[0], _samples(claims)
        patients = self._index.count_patients(samples[first.key])
        everybody = self._index.count_patients(set().union(*samples.values()))
        is_on_most_patients = patients > _FEW and 2 * patients > everybody
        is_on_every_row = len(claims) == 1
        if is_on_most_patients or (is_on_every_row and not first.cell.strip("0.")):
            self._note_dummy(own, name)
            return True
        if is_on_every_row:
            text = f"In {first.table.title}, every row has '{first.cell}' under '{first.header}'."
            self._suspects.append(_Doubt(name, first.header, f"{text} Are they all of one {name}?"))
        return is_on_every_row

    def _note_dummy(self, claims: Sequence[_Claim], name: IdField) -> None:
        first = claims[0]
        self.notes.append(
            f"Not taken for a {name}: the dummy '{first.cell}' under '{first.header}' in {first.table.title}, "
            f"which {counted(len(claims), 'row has', 'rows have')}."
        )

    def _claims(self, matched: MatchedTable, name: IdField) -> Iterator[_Claim]:
        """Give each row's claim, if the table has a column for the field."""
        column = _id_column(matched, name)
        if column is None:
            return
        self.used.add(matched.table.name)
        header = matched.table.columns[column]
        dataset = dataset_column(matched.table)
        patient = _id_column(matched, "patient") if name == "series" else None
        for cells, samples in matched.samples.items():
            cell = cells[column]
            if _ROUNDED.fullmatch(cell):
                raise BusdataError(
                    f"{matched.table.name}: a spreadsheet rounded the {name} to {cell}. Export the ids again, as text."
                )
            key = "" if is_placeholder(cell) else self._index.key(cell, name, min(samples))
            yield _Claim(key, _key_in(cells, dataset), _key_in(cells, patient), samples, cell, header, matched)

    def doubts(self) -> list[_Doubt]:
        """List what may link more than `groups` has, once that has been asked for each field."""
        doubts = {(doubt.field, compact(doubt.header)): doubt for doubt in self._suspects}
        for source in self._sources:
            unknown = {}
            for matched in source:
                for doubt in (*self._unknown_columns(matched, source), *self._shared_numbers(matched, source)):
                    doubts.setdefault((doubt.field, compact(doubt.header)), doubt)
                    if doubt.field == "patient":
                        unknown[matched.table.name, doubt.header] = matched
            _require_one_header(unknown)
        return list(doubts.values())

    def _unknown_columns(self, matched: MatchedTable, source: Tables) -> Iterator[_Doubt]:
        """Doubt each unused column that may hold patients or series."""
        table = matched.table
        used = {name: _id_column(matched, name) for name in _FIELDS}
        taken = {matched.names, dataset_column(table), *used.values(), *matched.further, *table.stated.values()}
        for column, header in enumerate(table.columns):
            if column in taken:
                continue
            name: IdField = "series" if column in (*matched.absent, *columns.candidates(table, "series")) else "patient"
            cells = [cells[column] for cells in matched.samples if not is_placeholder(cells[column])]
            if name in table.stated or not cells or _counts_rows(table, column) or _is_constant(source, header):
                continue
            if name == "patient" and not self._may_hold_patients(matched, column, cells, source):
                continue
            text = f"In {matched.title}, the column '{header}' may give several images one id. Is that their {name}?"
            otherwise = used[name]
            yield _Doubt(name, header, text, "" if otherwise is None else table.columns[otherwise])

    def _may_hold_patients(self, matched: MatchedTable, column: int, cells: Sequence[str], source: Tables) -> bool:
        """Whether a column looks like ids, and neither cuts through the known patients nor lumps many together.

        Its grouping alone raises a doubt only where neither the table nor a published release gives the patients.
        """
        table, header = matched.table, matched.table.columns[column]
        listed = _id_column(matched, "patient")
        if listed is not None and columns.may_count_lesions(table, listed):
            listed = None
        is_by_groups = not looks_like_ids(header, cells)
        if is_by_groups and not groups_like_ids(header, *_whole_column(source, header)):
            return False
        if column in placing_columns(table) or (is_by_groups and not self._lacks_patients(matched, column, listed)):
            return False
        ids, patient_of = {}, {}
        for row, samples in matched.samples.items():
            sample = min(samples)
            patient = _key_in(row, listed) or self._index.patient_of(sample)
            if patient and _key_in(row, column):
                ids[sample], patient_of[sample] = _key_in(row, column), patient
        lumps = len(set(patient_of.values())) > _MOST_PATIENTS * len(set(ids.values()))
        return not lumps and not cuts(ids, patient_of)

    def _lacks_patients(self, matched: MatchedTable, column: int, listed: int | None) -> bool:
        """Whether a row that fills `column` has its patient neither under `listed` nor from a published release."""
        for cells, samples in matched.samples.items():
            has_patient = _key_in(cells, listed) or self._index.has_published_patient(min(samples))
            if not has_patient and _key_in(cells, column):
                return True
        return False

    def _shared_numbers(self, matched: MatchedTable, source: Tables) -> Iterator[_Doubt]:
        """Doubt a column of datasets that divides one of the workspace's, in which equal ids would be one patient."""
        column = dataset_column(matched.table)
        if column is None or "dataset" in matched.table.stated or matched is not source[-1]:
            return
        names_by_scope = defaultdict(set)
        for one in source:
            datasets = dataset_column(one.table)
            for cells, samples in one.samples.items():
                names_by_scope[self._index.scope_of(min(samples))].add(_key_in(cells, datasets))
        if any(len(names - {""}) > 1 for names in names_by_scope.values()):
            header = matched.table.columns[column]
            text = f"In {matched.title}, rows that differ under '{header}' have equal ids. Are those the same?"
            yield _Doubt("dataset", header, text)


def _id_column(matched: MatchedTable, name: IdField) -> int | None:
    return columns.field_columns(matched.table, matched.names, {}).get(name)


def _key_in(cells: Cells, column: int | None) -> str:
    return "" if column is None or is_placeholder(cells[column]) else loose_id(cells[column])


def _samples(claims: Mapping[str, list[_Claim]]) -> dict[str, set[str]]:
    return {key: set().union(*(claim.samples for claim in own)) for key, own in claims.items()}


def _told_apart(claims: Sequence[_Claim]) -> Groups:
    """Divide the rows of one id by their datasets and patients, where every one of them gives those."""
    by_dataset = all(claim.dataset for claim in claims)
    by_patient = all(claim.patient for claim in claims)
    groups: dict[tuple[str, str], set[str]] = defaultdict(set)
    for claim in claims:
        groups[claim.dataset if by_dataset else "", claim.patient if by_patient else ""] |= claim.samples
    return list(groups.values())


def _renumbers(listed: Mapping[str, set[str]], known: Mapping[str, set[str]]) -> bool:
    """Whether most of the ids that both use are evidently other people's: those known by one are listed by another.

    Both give the samples of each id. A single such id may be a slip, and changes nothing.
    """
    shared = listed.keys() & known.keys()
    everyone = set().union(*listed.values()) if shared else set()
    same = sum(not listed[key].isdisjoint(known[key]) for key in shared)
    other = sum(listed[key].isdisjoint(known[key]) and not everyone.isdisjoint(known[key]) for key in shared)
    return other > max(same, 1)


def _whole_column(source: Tables, header: str) -> tuple[list[str], list[set[str]]]:
    """List a column's cells in all the tables that have it, and the samples of each."""
    cells: list[str] = []
    samples: list[set[str]] = []
    for matched in source:
        column = matched.table.find(header)
        if column is not None:
            cells += [row[column] for row in matched.samples]
            samples += matched.samples.values()
    return cells, samples


def _is_constant(source: Tables, header: str) -> bool:
    """Whether more than a few rows have this column, and all of them one value."""
    cells, _ = _whole_column(source, header)
    return len(cells) > _FEW and len(set(cells)) == 1


def _counts_rows(table: Table, column: int) -> bool:
    """Whether a column is the index that pandas writes, which may start again in each file."""
    if compact(table.columns[column]) in ("", "unnamed0", "index", "idx"):
        cells = [row.cells[column] for row in table.rows]
        return len(set(cells)) == len(cells) and all(map(str.isdigit, cells))
    return False


def _require_one_header(unknown: Mapping[tuple[str, str], MatchedTable]) -> None:
    """Refuse files that have equal ids under different unknown headers, since --column can name only one."""
    values = {}
    for (name, header), matched in unknown.items():
        column = matched.table.columns.index(header)
        values[name, header] = {_key_in(cells, column) for cells in matched.samples} - {""}
    for first, second in combinations(unknown, 2):
        apart = unknown[first].table.find(second[1]) is None and unknown[second].table.find(first[1]) is None
        if apart and values[first] & values[second]:
            raise BusdataError(
                f"'{first[1]}' in {first[0]} and '{second[1]}' in {second[0]} have ids in common. If they are "
                "patients, give both columns the header patient; if not, add --column patient=."
            )
