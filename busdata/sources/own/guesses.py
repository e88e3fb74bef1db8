"""Giving a patient, from the path, to images for which no table or header has one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from busdata.findings import Finding
from busdata.sources.names import fold
from busdata.sources.record import Record
from busdata.wording import counted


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

    return [one if one.patient or not owners.get(one.path) else guess(one, owners[one.path]) for one in records]


def report_guesses(records: Sequence[Record]) -> Iterator[Finding]:
    if guessed := [record for record in records if record.guessed]:
        patients = counted(len({record.patient for record in guessed}), "patient")
        message = (
            f"The paths of {counted(len(guessed), 'file')}, such as {guessed[0].path}, were taken to name {patients}. "
            "To be sure of them, list the files in a table with a patient column."
        )
        yield Finding("guessed-patients", message, guessed[0].path)
