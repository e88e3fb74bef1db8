"""Adding what somebody's own tables say to the records of their images."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.sources import columns
from busdata.sources.labels import label_in_table
from busdata.sources.lookup import Lookup
from busdata.sources.masks import Pairing
from busdata.sources.names import ancestors, counted, fold, is_picture, pictures, stem
from busdata.sources.record import Options
from busdata.sources.rows import Match, Matcher
from busdata.sources.table import Row, Table, known
from busdata.sources.tree import Tree
from busdata.sources.user_tables import found_tables, given_tables, has_patients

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
    join = Join()
    tables = [(table, "") for table in given]
    if not any(map(has_patients, given)):
        tables += found_tables(tree, options)
    several = len({folder for _, folder in tables}) > 1

    @cache
    def matcher(scope: str) -> Matcher:
        names = [f"{scope}/{name}" if scope else name for name in pictures(tree.subtree(scope))]
        images = {name: None for name in names if name in pairing.masks or name in pairing.guessed}
        return Matcher(list(images), [name for name in names if name not in images])

    every_picture = cache(lambda: Lookup(pictures(tree)))
    for table, folder in tables:
        # Among tables in several folders, each speaks for the images nearest to it.
        scopes = [*ancestors(folder + "/"), ""] if several else [""]
        scope = next(scope for scope in scopes if not scope or matcher(scope).images)
        match = matcher(scope).match(table, folder)
        if match and _add(join, table, match):
            for row, image in match.images if (masks := columns.mask_columns(table)) else ():
                lookups = matcher(scope).masks, every_picture()
                join.facts[image].masks += _named_masks(table, row, masks, image, folder, lookups)
        else:
            _refuse_unused(table, match, pairing)
    if given and not {table.name for table in given}.intersection(join.tables):
        raise BusdataError(
            f"{given[0].name} says nothing about these images. It needs a column 'image' with names such as "
            f"{next(iter(pairing.masks), 'scan.png')}, and a column 'patient' or 'label'; it has: "
            f"{', '.join(given[0].columns)}."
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


def _named_masks(
    table: Table, row: Row, mask_columns: list[int], image: str, folder: str, lookups: tuple[Lookup, Lookup]
) -> Iterator[str]:
    """Files that are named like masks are tried first. A cell such as `yes` or `1` names no other file."""
    masks, everything = lookups
    for cell in (row.cells[at] for at in mask_columns):
        for name in re.split(r"(?<=\.\w{3})\s*[&;|,]\s*|(?<=\.\w{4})\s*[&;|,]\s*", cell) if known(cell) else ():
            found = masks.find(name, folder) if is_picture(name) or len(name) > 1 else []
            if not found and is_picture(name):
                found = [other for other in everything.find(name, folder) if other != image]
            if len(found) > 1:
                raise BusdataError(
                    f"{table.where(row)}: the mask '{name}' fits {found[0]} and {found[1]}. "
                    "Write each mask's path from the dataset's folder."
                )
            yield from found


def _refuse_unused(table: Table, match: Match | None, pairing: Pairing) -> None:
    """A table may be about something else, but patients that went unused would leak."""
    if any(map(is_picture, table.columns)):
        raise BusdataError(f"{table.name} has no header. Add a first line such as: image,patient,label")
    if match is None and has_patients(table):
        example = f" Its line {table.rows[0].line} reads: {', '.join(table.rows[0].cells[:4])}." if table.rows else ""
        raise BusdataError(
            f"{table.name} has a patient column, but none of its rows names an image here.{example} Give it a "
            f"column 'image' with names such as {next(iter(pairing.masks), 'scan.png')}, name the right table "
            "with --table, or move it out of the folder."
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
