"""Adding what somebody's own tables say to the records of their images."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.names import basename, fold, is_media, is_placeholder, loose_id, stem
from busdata.sources import columns
from busdata.sources.folder.breast_rows import narrow
from busdata.sources.folder.facts import Facts, Join
from busdata.sources.folder.paths import side_in_table
from busdata.sources.folder.patient_rows import Subject, match_patients
from busdata.sources.labels import label_in_table
from busdata.sources.masks import Pairing
from busdata.sources.record import Choice, Doubt, Options
from busdata.sources.rows import Match, Matchers, Sweeps, by_row
from busdata.sources.table import Row, Table, known
from busdata.sources.tree import Tree
from busdata.sources.user_tables import found_tables, given_tables, has_patients
from busdata.wording import counted

HEADER_IDS = ("PatientID", "PatientName", "StudyInstanceUID")  # DICOM tags that --column patient may name
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")


def join_tables(
    tree: Tree, options: Options, pairing: Pairing, subjects: Mapping[str, Subject], sweeps: Sweeps
) -> Join:
    """Read the given table and, unless it has the patients, those in the tree. Tables that name files come first."""
    given = given_tables(options)
    tables = [(table, "") for table in given]
    if not any(map(has_patients, given)):
        tables += found_tables(tree, options)
    _require_stated_columns([table for table, _ in tables], options, subjects)
    join = Join(options.keep_columns, options.labels)
    example = next(iter(pairing.masks), "scan.png")
    matchers = Matchers(tree, pairing, sweeps, {folder for _, folder in tables})
    matches = [(table, folder, matchers.near(folder).match(table, folder)) for table, folder in tables]
    for table, folder, match in matches:
        if match and _add(join, table, match):
            images = by_row(match.images)
            for row, masks in matchers.named_masks(table, images, folder).items():
                join.add_masks(table.where(row), images[row], masks)
    subjects = {image: _subject(subject, join.facts.get(image)) for image, subject in subjects.items()}
    for table, folder, match in matches:
        if match or not has_patients(table) or not _add_by_patient(join, table, folder, matchers, subjects, pairing):
            _refuse_unused(table, match, example)
    if "patient" not in options.columns:
        for table, _, match in matches:
            if match:
                _ask_about_unknown_ids(join, table, match)
    if given and not {table.name for table in given}.intersection(join.tables):
        raise BusdataError(
            f"{given[0].name} says nothing about these images. It needs a column 'image' with names such as "
            f"{example}, and a column 'patient' or 'label'; it has: {', '.join(given[0].columns)}."
        )
    _refuse_lost_zeros(join, pairing)
    return join


def _require_stated_columns(tables: Sequence[Table], options: Options, subjects: Mapping[str, Subject]) -> None:
    has_headers = any(subject.has_header for subject in subjects.values())
    for field, header in options.columns.items():
        is_a_tag = field == "patient" and has_headers and header.casefold() in map(str.casefold, HEADER_IDS)
        if header and not is_a_tag and all(table.find(header) is None for table in tables):
            found = "; ".join(f"{basename(table.name)} has {', '.join(table.columns)}" for table in tables)
            raise BusdataError(
                f"No table has the column '{header}' that --column {field} names: {found or 'there is no table'}. "
                f"Correct it, give the table with --table, or withdraw it with --column {field}=auto."
            )


def _subject(subject: Subject, facts: Facts | None) -> Subject:
    if facts is None:
        return subject
    values = facts.values
    side = side_in_table(values.get("side", "")) or subject.side
    return replace(subject, patient=values.get("patient"), side=side, view=values.get("view", subject.view))


def _add_by_patient(
    join: Join, table: Table, folder: str, matchers: Matchers, subjects: Mapping[str, Subject], pairing: Pairing
) -> bool:
    masks = matchers.named_masks(table, dict.fromkeys(table.rows, ()), folder)
    named = {mask for found in masks.values() for mask in found if mask}
    near = (image for image in matchers.near(folder).images if image in subjects and image not in named)
    match = match_patients(table, {image: subjects[image] for image in near})
    if match is None:
        return False
    join.masks |= named
    narrow(join, table, match, subjects, pairing, masks)
    return _add(join, table, match)


def _add(join: Join, table: Table, match: Match) -> bool:
    """Record the table's values; False if it has none of use."""
    patient = columns.patient_column(table)
    if patient is None and "patient" not in table.stated:
        patient = columns.repeating_id_column(table, match.column)
    fields = {
        "patient": patient,
        "label": columns.label_column(table, join.labels),
        **{name: next(iter(columns.candidates(table, name)), None) for name in ("series", "side", "view")},
    }
    used = {name: at for name, at in fields.items() if at is not None}
    kept = _other_columns(join, table, {match.column, *used.values()}) if join.keep_columns else []
    if not used and not kept and not columns.mask_columns(table):
        return False
    if match.by_patient:  # the images' own sides and views chose the row, and a study is no series
        used = {name: at for name, at in used.items() if name in ("patient", "label")}
    by_study = "series" in used and columns.meaning(table.columns[used["series"]]) != ("series", 0)
    by_study &= "series" not in table.stated
    by_case = patient is not None and columns.may_count_lesions(table, patient)
    for row, image in match.relatives:
        _set_patient(join.about(image), row.cells[match.column], table, row, image, by_case)
        join.about(image).by_patient = True
    for row, image in match.images:
        facts, where = join.about(image), table.where(row)
        facts.by_patient |= match.by_patient
        facts.has_row = True
        for name, at in used.items():
            if name == "patient":
                _set_patient(facts, row.cells[at], table, row, image, by_case)
            elif value := known(row.cells[at]):
                facts.inherited |= match.by_patient and name == "label" and name not in facts.values
                _set(facts, name, value, where, image)
        if by_study and "patient" in facts.values and facts.origins.get("series") == where:
            del facts.values["series"], facts.origins["series"]  # its stills are bound already, and stay comparable
        for at in kept:
            values = facts.columns.setdefault(table.columns[at], [])
            values += [row.cells[at]] if row.cells[at] and row.cells[at] not in values else []
    join.tables.append(table.name)
    join.has_patients |= "patient" in used
    join.without_file += [(table.where(row), row.cells[match.column]) for row in match.without_file]
    if match.without_file:
        first = match.without_file[0]
        cell = first.cells[match.column] if is_media(first.cells[match.column]) else None
        join.findings.append(missing_files(table, len(match.without_file), first, cell))
    return True


def _other_columns(join: Join, table: Table, used: set[int]) -> list[int]:
    """Names, birth dates and a second column of patients are never kept."""
    used = used.union(columns.mask_columns(table))
    others = [at for at, header in enumerate(table.columns) if header and at not in used]
    if dropped := [at for at in others if columns.is_personal(table.columns[at])]:
        headers = ", ".join(f"'{table.columns[at]}'" for at in dropped)
        message = f"{basename(table.name)}: not kept despite --keep-columns, since they identify patients: {headers}."
        join.findings.append(Finding("dropped-columns", message))
    return [at for at in others if at not in dropped]


def _set_patient(facts: Facts, patient: str, table: Table, row: Row, image: str, by_case: bool) -> None:
    """A column of patients outranks one of cases in another table, as it does in its own."""
    has_one = "patient" in facts.values
    if is_placeholder(patient) or (has_one and by_case and not facts.may_count_lesions):
        return
    if has_one and facts.may_count_lesions and not by_case:
        del facts.values["patient"], facts.origins["patient"]
    if "patient" not in facts.values:
        facts.may_count_lesions, facts.patient_table = by_case, table.name
    if loose_id(facts.values.get("patient", "")) != loose_id(patient):
        _set(facts, "patient", patient, table.where(row), image)


def _set(facts: Facts, name: str, value: str, where: str, image: str) -> None:
    if name in ("patient", "series") and _ROUNDED.fullmatch(value):
        raise BusdataError(f"{where}: a spreadsheet rounded the {name} to {value}. Export the ids again, as text.")
    earlier = facts.values.setdefault(name, value)
    origin = facts.origins.setdefault(name, where)
    if earlier == value or fold(earlier) == fold(value):
        return
    if name != "label" or label_in_table(value) is None or label_in_table(value) != label_in_table(earlier):
        raise BusdataError(f"{image} has the {name} '{earlier}' in {origin} but '{value}' in {where}. Correct one.")


def _refuse_unused(table: Table, match: Match | None, example: str) -> None:
    """A table may be about something else, but patients that went unused would leak."""
    if any(map(is_media, table.columns)):
        raise BusdataError(f"{table.name} has no header. Add a first line such as: image,patient,label")
    if match is None and has_patients(table):
        first = f" Its line {table.rows[0].line} reads: {', '.join(table.rows[0].cells[:4])}." if table.rows else ""
        raise BusdataError(
            f"{table.name} has a patient column, but none of its rows names an image here.{first} Give it a "
            f"column 'image' with names such as {example}, name the right table "
            "with --table, name its column of images with --column image=HEADER, or move it out of the folder."
        )


def _ask_about_unknown_ids(join: Join, table: Table, match: Match) -> None:
    """A column of ids under an unknown header may be the patients, unless a table has given those."""
    facts = [join.facts.get(image, Facts()) for _, image in match.images]
    cases = columns.patient_column(table)
    has_patients = cases is not None and not columns.may_count_lesions(table, cases)
    if has_patients or any("patient" in one.values and not one.may_count_lesions for one in facts):
        return
    column = columns.possible_patient_column(table, match.column if cases is None else cases, match.column)
    if column is None:
        return
    cells = {image: row.cells[column] for row, image in match.images}
    ids = {image: loose_id(cell) for image, cell in cells.items() if not is_placeholder(cell)}
    header = table.columns[column]
    text = f"In {basename(table.name)}, the column '{header}' gives several images one id. Is that their patient?"
    choices = (
        Choice(f"Yes: it names {counted(len(set(ids.values())), 'patient')}.", {"column": {"patient": header}}),
        Choice("No.", {"column": {"patient": "" if cases is None else table.columns[cases]}}),
    )
    join.doubts.append(Doubt(text, choices, (ids,)))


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


def missing_files(table: Table, count: int, first: Row, cell: str | None) -> Finding:
    """`cell` is None where it may identify somebody."""
    name, shown = table.name.rpartition("/")[2], "" if cell is None else f"'{cell}' on "
    message = f"{name} has {counted(count, 'row')} without a file, such as {shown}line {first.line}."
    return Finding("missing-files", f"{message} Add the files if they are wanted.")
