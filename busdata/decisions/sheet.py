"""A decision, and the table of decisions that people edit in a spreadsheet."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from difflib import SequenceMatcher
from itertools import product
from pathlib import Path
from typing import Literal, get_args

from busdata.errors import BusdataError
from busdata.sources.labels import label_in_table
from busdata.sources.table import Table, TableRow, compact, read_given
from busdata.spreadsheet import guard, unguard

Verb = Literal["confirm", "reject", "exclude", "keep", "relabel", "merge"]
PAIR_VERBS: tuple[Verb, ...] = ("confirm", "reject")
TWO_SAMPLE_VERBS: tuple[Verb, ...] = (*PAIR_VERBS, "merge")
FILE_NAME = "decisions.csv"
NO_LABEL = "unknown"
COLUMNS = ("decision", "sample", "other", "label", "note", "undone", "time", "sample_pixels", "other_pixels")

_COLUMN_OF = {compact(column): column for column in COLUMNS}
_VERB_OF: dict[str, Verb] = {
    **{verb: verb for verb in get_args(Verb)},
    "confirmed": "confirm",
    "rejected": "reject",
    "excluded": "exclude",
    "kept": "keep",
    "relabelled": "relabel",
    "relabeled": "relabel",
    "merged": "merge",
}
_YES = ("yes", "y", "true", "1", "x")
_NO = ("", "no", "n", "false", "0")
_SAFEGUARDS = ("undone", "sample_pixels", "other_pixels")  # without one of these, a void rejection would apply
_MISSPELT = 0.82  # likeness: one wrong letter in `undone` leaves 0.83, and a column called `done` has 0.80
_PIXELS_CELL = re.compile(r"px-([0-9a-f]{16})-([0-9a-f]{4})(?:-x([0-9]{1,9}))?")


@dataclass(frozen=True)
class Reference:
    """How a decision names a still, a frame or a whole series: as it was when the decision was made."""

    name: str
    pixels: str = ""  # a short digest; empty until an audit has seen a row that was typed
    name_digest: str = ""  # tells a row that was copied and edited from a file that was renamed
    with_same_pixels: int = 1  # how many stills, frames or series had these pixels, itself included

    @property
    def pixels_cell(self) -> str:
        """The text under `sample_pixels` or `other_pixels`. Its prefix keeps a spreadsheet from reading a number."""
        if not self.pixels:
            return ""
        count = f"-x{self.with_same_pixels}" if self.with_same_pixels > 1 else ""
        return f"px-{self.pixels}-{self.name_digest}{count}"


@dataclass(frozen=True)
class Decision:
    """One row of decisions.csv."""

    verb: Verb
    references: tuple[Reference, ...]  # two for a pair or a merge, and otherwise one
    label: str = ""
    note: str = ""
    undone: bool = False  # the row stays, so that an older file cannot bring the decision back
    time: str = ""  # in UTC and of one length, so that later times sort last
    extra: dict[str, str] = field(default_factory=dict)  # the user's own columns
    file: str = field(default=FILE_NAME, compare=False)
    line: int = field(default=0, compare=False)

    @property
    def where(self) -> str:
        return f"{self.file}, line {self.line}"

    @property
    def topic(self) -> tuple[str, ...]:
        """What is decided on: a later decision on it replaces this one. A pair is its pixels, under whatever names."""
        if self.verb in PAIR_VERBS:
            return "pair", *sorted(reference.pixels or reference.name for reference in self.references)
        verb = "exclude" if self.verb == "keep" else self.verb  # each replaces the other
        return verb, *sorted(reference.name for reference in self.references)


def write_decisions(decisions: Sequence[Decision]) -> bytes:
    """Write decisions as CSV, with a byte-order mark, without which Excel misreads accents."""
    rows = [as_row(decision) | decision.extra for decision in decisions]
    columns = dict.fromkeys(COLUMNS)
    for row in rows:
        columns.update(dict.fromkeys(row))

    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(guard, columns))
    for row in rows:
        writer.writerow(guard(row.get(column, "")) for column in columns)
    return text.getvalue().encode("utf-8-sig")


def as_row(decision: Decision) -> dict[str, str]:
    """Give a decision's cell under each of `COLUMNS`."""
    sample = decision.references[0]
    other = decision.references[1] if len(decision.references) > 1 else Reference("")
    return {
        "decision": decision.verb,
        "sample": sample.name,
        "other": other.name,
        "label": decision.label,
        "note": decision.note,
        "undone": "yes" if decision.undone else "",
        "time": decision.time,
        "sample_pixels": sample.pixels_cell,
        "other_pixels": other.pixels_cell,
    }


def timestamp(moment: datetime) -> str:
    """Write a time as the report's script does. One without a zone is in UTC."""
    if moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return moment.isoformat(timespec="milliseconds") + "Z"


def read_decisions(path: Path) -> list[Decision]:
    """Read a CSV file, or every sheet of a workbook that holds decisions. A malformed line is refused by its number."""
    tables = read_given(path, lambda cell: compact(cell) in _COLUMN_OF)
    sheets = [table for table in tables if table.find("decision") is not None and table.find("sample") is not None]
    if not sheets:
        raise BusdataError(
            f"{tables[0].name} lacks the columns decision and sample; its header has {', '.join(tables[0].columns)}. "
            "Give a decisions.csv that the report saved, or add those columns."
        )
    decisions = []
    for table in sheets:
        columns = _read_header(table)
        decisions += [_read_row(table, columns, row) for row in table.rows]
    return decisions


def _read_header(table: Table) -> list[str]:
    """Name each column: ours as `COLUMNS` spells them, and the user's own as they are."""
    columns = []
    for number, name in enumerate(table.columns, 1):
        columns.append(_COLUMN_OF.get(compact(name)) or unguard(name) or f"column {number}")
    for column in columns:
        if columns.count(column) > 1:
            raise BusdataError(f"{table.name} has two columns named {column}. Remove or rename one.")
    for own, other in product(_SAFEGUARDS, columns):
        if own not in columns and other not in COLUMNS and _resembles(other.lower(), own):
            raise BusdataError(f"{table.name} has a column {other} but no {own}. Correct its name, or choose another.")
    return columns


def _resembles(name: str, own: str) -> bool:
    return own in name or SequenceMatcher(None, name, own).ratio() > _MISSPELT


def _read_row(table: Table, columns: list[str], row: TableRow) -> Decision:
    cells = dict.fromkeys(COLUMNS, "")
    cells.update(zip(columns, map(unguard, row.cells), strict=True))
    extra = {column: cell for column, cell in cells.items() if cell and column not in COLUMNS}
    try:
        verb = _read_verb(cells["decision"])
        references = _read_references(verb, cells)
        label = _read_label(verb, cells["label"])
        undone = _read_undone(cells["undone"])
        time = _read_time(cells["time"])
    except ValueError as error:
        raise BusdataError(f"{table.where(row)}: {error}") from None
    return Decision(verb, references, label, cells["note"], undone, time, extra, table.name, row.line)


def _read_verb(text: str) -> Verb:
    if text.lower() not in _VERB_OF:
        raise ValueError(
            f"'{text}' is no decision. Write confirm, reject, exclude, keep, relabel or merge, or remove the line."
        )
    return _VERB_OF[text.lower()]


def _read_references(verb: Verb, cells: dict[str, str]) -> tuple[Reference, ...]:
    if verb in TWO_SAMPLE_VERBS:
        return _read_reference(verb, cells, "sample"), _read_reference(verb, cells, "other")
    if cells["other"]:
        raise ValueError(f"{verb} takes one sample, but other names a second. Give {cells['other']} its own line.")
    return (_read_reference(verb, cells, "sample"),)


def _read_reference(verb: Verb, cells: dict[str, str], column: str) -> Reference:
    name, pixels_cell = cells[column], cells[f"{column}_pixels"]
    if not name:
        raise ValueError(f"{verb} needs an id under {column}. Write a sample_id, or the name of a series.")
    if not pixels_cell:
        return Reference(name)
    match = _PIXELS_CELL.fullmatch(pixels_cell.lower())
    if not match:
        raise ValueError(
            f"'{pixels_cell}' under {column}_pixels is not as busdata wrote it. "
            "Restore it, or clear the cell to decide about the present pixels."
        )
    pixels, name_digest, count = match.groups()
    return Reference(name, pixels, name_digest, int(count or 1))


def _read_label(verb: Verb, text: str) -> str:
    if verb != "relabel":
        if text:
            raise ValueError(f"{verb} takes no label, but '{text}' is given. Clear it, or add a line to relabel.")
        return ""
    label = NO_LABEL if text.lower() == NO_LABEL else label_in_table(text)
    if not label:
        raise ValueError(f"'{text}' is no label. Write benign, malignant, normal or {NO_LABEL}.")
    return label


def _read_undone(text: str) -> bool:
    if text.lower() not in _YES + _NO:
        raise ValueError(f"'{text}' under undone is neither yes nor no. Write yes, or clear the cell.")
    return text.lower() in _YES


def _read_time(text: str) -> str:
    if not text:
        return ""
    try:
        return timestamp(datetime.fromisoformat(text.upper()))
    except (ValueError, OverflowError):
        raise ValueError(f"the time '{text}' is not like 2025-01-31T14:05:00Z. Correct it, or clear it.") from None
