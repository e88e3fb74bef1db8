"""Adding what somebody's own tables say to the records of their images."""

import re
from dataclasses import dataclass, field

from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.sources import columns
from busdata.sources.labels import label_in_table
from busdata.sources.masks import Pairing
from busdata.sources.names import fold, is_picture, stem
from busdata.sources.record import Options
from busdata.sources.rows import Match, Matchers
from busdata.sources.table import Row, Table, known
from busdata.sources.tree import Tree
from busdata.sources.user_tables import found_tables, given_tables, has_patients
from busdata.wording import counted

_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")


@dataclass
class Facts:
    """What the tables say about one image: for each field its value, and the line that gave it."""

    values: dict[str, str] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)
    masks: list[str] = field(default_factory=list)


@dataclass
class Join:
    facts: dict[str, Facts] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    without_file: list[tuple[str, str]] = field(default_factory=list)  # the line, and its cell
    tables: list[str] = field(default_factory=list)
    has_patients: bool = False


def join_tables(tree: Tree, options: Options, pairing: Pairing) -> Join:
    """Read the given table and, unless it has the patients, those in the tree."""
    given = given_tables(options)
    tables = [(table, "") for table in given]
    if not any(map(has_patients, given)):
        tables += found_tables(tree, options)
    join, example = Join(), next(iter(pairing.masks), "scan.png")
    matchers = Matchers(tree, pairing, {folder for _, folder in tables})
    matches = [(table, folder, matchers.near(folder).match(table, folder)) for table, folder in tables]
    for table, folder, match in matches:
        if match and _add(join, table, match):
            for image, mask in matchers.named_masks(table, match, folder):
                join.facts[image].masks.append(mask)
    patients = {image: facts.values["patient"] for image, facts in join.facts.items() if "patient" in facts.values}
    for table, folder, match in matches:
        if match is None and (by_patient := matchers.near(folder).match_patients(table, patients)):
            _add(join, table, by_patient)
        else:
            _refuse_unused(table, match, join, example)
    if given and not {table.name for table in given}.intersection(join.tables):
        raise BusdataError(
            f"{given[0].name} says nothing about these images. It needs a column 'image' with names such as "
            f"{example}, and a column 'patient' or 'label'; it has: {', '.join(given[0].columns)}."
        )
    _refuse_lost_zeros(join, pairing)
    return join


def _add(join: Join, table: Table, match: Match) -> bool:
    """Record the table's values; False if it has none of use."""
    patient = columns.patient_column(table)
    fields = {
        "patient": columns.repeating_id_column(table, match.column) if patient is None else patient,
        "label": columns.label_column(table),
        **{name: next(iter(columns.candidates(table, name)), None) for name in ("series", "side", "view")},
    }
    used = {name: at for name, at in fields.items() if at is not None}
    if not used and not columns.mask_columns(table):
        return False
    for row, image in match.images:
        facts, where = join.facts.setdefault(image, Facts()), table.where(row)
        for name, at in used.items():
            if value := known(row.cells[at]):
                _set(facts, name, value, where, image)
    join.tables.append(table.name)
    join.has_patients |= "patient" in used
    join.without_file += [(table.where(row), row.cells[match.column]) for row in match.without_file]
    if match.without_file:
        first = match.without_file[0]
        join.findings.append(missing_files(table, len(match.without_file), first, first.cells[match.column]))
    return True


def _set(facts: Facts, name: str, value: str, where: str, image: str) -> None:
    if name in ("patient", "series") and _ROUNDED.fullmatch(value):
        raise BusdataError(f"{where}: a spreadsheet rounded the {name} to {value}. Export the ids again, as text.")
    earlier = facts.values.setdefault(name, value)
    origin = facts.origins.setdefault(name, where)
    if earlier == value or fold(earlier) == fold(value):
        return
    if name != "label" or label_in_table(value) is None or label_in_table(value) != label_in_table(earlier):
        raise BusdataError(f"{image} has the {name} '{earlier}' in {origin} but '{value}' in {where}. Correct one.")


def _refuse_unused(table: Table, match: Match | None, join: Join, example: str) -> None:
    """A table may be about something else, but patients that went unused would leak."""
    if any(map(is_picture, table.columns)):
        raise BusdataError(f"{table.name} has no header. Add a first line such as: image,patient,label")
    if match is None and has_patients(table):
        first = f" Its line {table.rows[0].line} reads: {', '.join(table.rows[0].cells[:4])}." if table.rows else ""
        raise BusdataError(
            f"{table.name} has a patient column, but none of its rows names an image here.{first} Give it a "
            f"column 'image' with names such as {example}, name the right table "
            "with --table, or move it out of the folder."
        )
    if match and not join.has_patients and (at := columns.possible_patient_column(table, match.column)) is not None:
        raise BusdataError(
            f"{table.name}: the column '{table.columns[at]}' gives several images one id. If that is their patient, "
            "rename it 'patient'; if not, remove it."
        )


def _refuse_lost_zeros(join: Join, pairing: Pairing) -> None:
    """A spreadsheet turns 007 into 7, after which only the rows from 100 on would match."""
    if not join.without_file:
        return
    unlisted = {stem(image).lstrip("0"): image for image in pairing.masks if image not in join.facts}
    for where, cell in join.without_file:
        if cell.isdigit() and (image := unlisted.get(cell.lstrip("0"))):
            raise BusdataError(
                f"{where}: '{cell}' names no file, while {image} has no row. Write the names with their leading zeros."
            )


def missing_files(table: Table, count: int, first: Row, cell: str) -> Finding:
    name = table.name.rpartition("/")[2]
    message = f"{name} has {counted(count, 'row')} without a file, such as '{cell}' on line {first.line}."
    return Finding("missing-files", f"{message} Add the files if they are wanted.")
