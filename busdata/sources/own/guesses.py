"""Giving a patient, from the path, to images for which no table or header has one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from busdata.findings import Finding
from busdata.sources.names import fold
from busdata.sources.own.facts import Facts, Join
from busdata.sources.own.folder_names import may_identify, people_in
from busdata.sources.record import Record
from busdata.wording import counted

_MOST_STATED = 3  # one patient may be filed under a few ids; a folder that holds more is a batch


def with_guesses(records: Sequence[Record], owners: Mapping[str, Sequence[str]]) -> list[Record]:
    """`owners` are the ids in each image's path. An image joins the known patients of those that share one."""
    known = defaultdict(set)
    for record in records:
        for owner in owners.get(record.path, ()) if record.patient else ():
            known[fold(owner)].add((record.patient == record.hospital_id, str(record.patient)))

    def guess(record: Record, own: Sequence[str]) -> Record:
        stated = sorted({one for owner in own for one in known[fold(owner)]})
        in_tables = [patient for in_header, patient in stated if not in_header]
        series = [f"series/{record.series}"] if record.series else []  # a table's series binds whatever is guessed
        patient, *aliases = dict.fromkeys([*in_tables, *own, *(patient for _, patient in stated), *series])
        return replace(record, patient=patient, aliases=tuple(aliases), guessed=True)

    unknown = (record.path for record in records if not record.patient)
    ids = {path: [one for one in owners.get(path, ()) if len(known[fold(one)]) <= _MOST_STATED] for path in unknown}
    return [guess(record, ids[record.path]) if ids.get(record.path) else record for record in records]


def with_discretion(records: Sequence[Record], join: Join) -> list[Record]:
    """A guess that may hold a name or a hospital's number is private, and a patient's folder is no class."""
    guessed, stated = [one for one in records if one.guessed], {one.patient for one in records if not one.guessed}
    private = {one.patient for one in guessed if any(map(may_identify, (one.patient or "", *one.aliases)))} - stated

    def discreet(record: Record) -> Record:
        in_table = "label" in join.facts.get(record.path, Facts()).values
        folder = "" if record.label or in_table else record.source_label or ""
        ids = {fold(one or "") for one in (record.patient, *record.aliases)}
        label = record.source_label if ids.isdisjoint(map(fold, people_in(folder))) else None
        return replace(record, source_label=label, private=record.private or record.patient in private)

    return [discreet(record) if record.guessed else record for record in records]


def report_guesses(records: Sequence[Record]) -> Iterator[Finding]:
    if guessed := [record for record in records if record.guessed]:
        patients = counted(len({record.patient for record in guessed}), "patient")
        message = (
            f"The paths of {counted(len(guessed), 'file')}, such as {guessed[0].path}, were taken to name {patients}. "
            "To be sure of them, list the files in a table with a patient column."
        )
        yield Finding("guessed-patients", message, guessed[0].path)
