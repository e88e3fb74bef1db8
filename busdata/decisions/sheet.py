"""Decisions as a table that people edit in a spreadsheet."""

import csv
import io
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from difflib import SequenceMatcher
from itertools import product
from pathlib import Path
from typing import get_args

from busdata.decisions.record import NO_LABEL, VERBS_OF_TWO, Decision, Mention, Verb
from busdata.errors import BusdataError
from busdata.sources.labels import label_in_table
from busdata.sources.table import Row, Table, compact, read_given
from busdata.spreadsheet import guard, unguard

COLUMNS = ("decision", "sample", "other", "label", "note", "undone", "time", "sample_pixels", "other_pixels")
_OWN = {compact(column): column for column in COLUMNS}
_VERBS: dict[str, Verb] = {verb: verb for verb in get_args(Verb)}
_VERBS |= {"confirmed": "confirm", "rejected": "reject", "excluded": "exclude"}
_VERBS |= {"relabelled": "relabel", "relabeled": "relabel", "merged": "merge"}
_UNDONE = dict.fromkeys(("yes", "y", "true", "1", "x"), True) | dict.fromkeys(("", "no", "n", "false", "0"), False)
_SAFEGUARDS = ("undone", "sample_pixels", "other_pixels")  # without one of these, a void rejection would apply
_MISSPELT = 0.82  # likeness: one wrong letter in `undone` leaves 0.83, and a column called `done` has 0.80
_PIN = re.compile(r"(?:px-([0-9a-f]{16})-([0-9a-f]{4})(?:-x([0-9]{1,9}))?)?")


def read_decisions(path: Path) -> list[Decision]:
    tables = read_given(path, lambda cell: compact(cell) in _OWN)
    sheets = [table for table in tables if None not in (table.find("decision"), table.find("sample"))]
    if not sheets:
        raise BusdataError(
            f"{tables[0].name} lacks the columns decision and sample; its header has {', '.join(tables[0].columns)}. "
            "Give a decisions.csv that the report saved, or add those columns."
        )
    return [_decision(table, columns, row) for table in sheets for columns in [_columns(table)] for row in table.rows]


def write_decisions(decisions: Sequence[Decision]) -> bytes:
    """With a byte-order mark, without which Excel misreads accents."""
    rows = [cells(decision) | decision.extra for decision in decisions]
    columns = list(dict.fromkeys([*COLUMNS, *(column for row in rows for column in row)]))
    lines = [columns, *([row.get(column, "") for column in columns] for row in rows)]
    csv.writer(text := io.StringIO()).writerows([guard(cell) for cell in line] for line in lines)
    return text.getvalue().encode("utf-8-sig")


def cells(decision: Decision) -> dict[str, str]:
    sample, other, *_ = *decision.mentions, Mention("")
    names = decision.verb, sample.name, other.name, decision.label, decision.note
    return dict(zip(COLUMNS, (*names, "yes" * decision.undone, decision.time, sample.pin, other.pin), strict=True))


def timestamp(moment: datetime) -> str:
    """As the report's script writes it. A time without a zone is in UTC."""
    moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return moment.isoformat(timespec="milliseconds") + "Z"


def _columns(table: Table) -> list[str]:
    columns = [_OWN.get(compact(name), unguard(name) or f"column {at}") for at, name in enumerate(table.columns, 1)]
    if repeated := [column for column in columns if columns.count(column) > 1]:
        raise BusdataError(f"{table.name} has two columns named {repeated[0]}. Remove or rename one.")
    for own, other in product(_SAFEGUARDS, columns):
        if own not in columns and other not in COLUMNS and _resembles(other.lower(), own):
            raise BusdataError(f"{table.name} has a column {other} but no {own}. Correct its name, or choose another.")
    return columns


def _resembles(name: str, own: str) -> bool:
    return own in name or SequenceMatcher(None, name, own).ratio() > _MISSPELT


def _decision(table: Table, columns: list[str], row: Row) -> Decision:
    given = dict.fromkeys(COLUMNS, "") | dict(zip(columns, map(unguard, row.cells), strict=True))
    extra = {column: cell for column, cell in given.items() if cell and column not in COLUMNS}
    try:
        verb = _verb(given["decision"])
        mentions, label = _mentions(verb, given), _label(verb, given["label"])
        undone, time = _undone(given["undone"]), _time(given["time"])
    except ValueError as error:
        raise BusdataError(f"{table.where(row)}: {error}") from None
    return Decision(verb, mentions, label, given["note"], undone, time, extra, table.name, row.line)


def _verb(text: str) -> Verb:
    if text.lower() not in _VERBS:
        raise ValueError(
            f"'{text}' is no decision. Write confirm, reject, exclude, relabel or merge, or remove the line."
        )
    return _VERBS[text.lower()]


def _mentions(verb: Verb, given: dict[str, str]) -> tuple[Mention, ...]:
    if verb not in VERBS_OF_TWO and given["other"]:
        raise ValueError(f"{verb} takes one sample, but other names a second. Give {given['other']} its own line.")
    mentions = []
    for column in ("sample", "other") if verb in VERBS_OF_TWO else ("sample",):
        if not given[column]:
            raise ValueError(f"{verb} needs an id under {column}. Write a sample_id, or the name of a series.")
        if not (pin := _PIN.fullmatch(given[f"{column}_pixels"].lower())):
            raise ValueError(
                f"'{given[f'{column}_pixels']}' under {column}_pixels is not as busdata wrote it. "
                "Restore it, or clear the cell to decide about the present pixels."
            )
        mentions.append(Mention(given[column], pin[1] or "", pin[2] or "", int(pin[3] or 1)))
    return tuple(mentions)


def _label(verb: Verb, text: str) -> str:
    if verb != "relabel":
        if text:
            raise ValueError(f"{verb} takes no label, but '{text}' is given. Clear it, or add a line to relabel.")
        return ""
    if not (label := NO_LABEL if text.lower() == NO_LABEL else label_in_table(text)):
        raise ValueError(f"'{text}' is no label. Write benign, malignant, normal or {NO_LABEL}.")
    return label


def _undone(text: str) -> bool:
    if text.lower() not in _UNDONE:
        raise ValueError(f"'{text}' under undone is neither yes nor no. Write yes, or clear the cell.")
    return _UNDONE[text.lower()]


def _time(text: str) -> str:
    try:
        return text and timestamp(datetime.fromisoformat(text.upper()))
    except (ValueError, OverflowError):
        raise ValueError(f"the time '{text}' is not like 2025-01-31T14:05:00Z. Correct it, or clear it.") from None
