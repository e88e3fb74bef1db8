"""Join the user's tables to their images: gather what the rows say of each, and refuse what would go unused."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.names import basename, fold, is_media, is_placeholder, loose_id, person_digest, stem
from busdata.sources import columns
from busdata.sources.folder.masks import Pairing
from busdata.sources.folder.paths import dates_in, side_in_table
from busdata.sources.folder.patient_rows import ImageDetails, is_one_view, match_patients
from busdata.sources.folder.rows import MatchedRows, NamedMasks, RowMatcher, RowMatchers, SeriesFiles, by_row
from busdata.sources.id_columns import groups_like_ids
from busdata.sources.labels import label_in_table
from busdata.sources.record import Choice, Doubt, Label, Options
from busdata.sources.table import Table, TableRow, missing_files
from busdata.sources.tree import Tree
from busdata.wording import counted

HEADER_IDS = ("PatientID", "PatientName", "StudyInstanceUID")  # DICOM tags that --column patient may name
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")

Details = Mapping[str, ImageDetails]  # by image


@dataclass
class TableFacts:
    """What the tables say about one image: for each field its value, and the line that gave it."""

    values: dict[str, str] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)
    masks: list[str] = field(default_factory=list)
    columns: dict[str, list[str]] = field(default_factory=dict)  # the others, with their distinct values
    has_row: bool = False  # a row speaks for this image, and not just for others of its patient
    by_patient: bool = False  # a row was matched by patient, side and view
    inherited: bool = False  # the label is that of its breast or patient
    may_count_lesions: bool = False  # its patient is from a column such as `case`
    person: str | None = None  # a digest of the name and the birth date; never stored as it is
    patient_table: str = ""  # the name of the table that gave its patient
    doubtful: bool = False  # a row names a mask or a label that may be its own, but could not be given to it


_NO_FACTS = TableFacts()


@dataclass
class Join:
    """All that the tables of one dataset say."""

    keep_columns: bool
    labels: Mapping[str, Label]  # the user's own words for them
    facts: dict[str, TableFacts] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    without_file: list[tuple[str, str]] = field(default_factory=list)  # the line, and its cell
    tables: list[str] = field(default_factory=list)  # the names of those that were of use
    has_patients: bool = False
    patient_header: str = ""  # of the column that gave them
    masks: set[str] = field(default_factory=set)  # all that the tables name, whether or not their image is known

    def about(self, image: str) -> TableFacts:
        """The image's facts, to read only. They are empty if no table speaks of it."""
        return self.facts.get(image, _NO_FACTS)

    def edit(self, image: str) -> TableFacts:
        """The image's facts, to add to."""
        return self.facts.setdefault(image, TableFacts())

    def add_masks(self, where: str, images: Sequence[str], masks: NamedMasks) -> None:
        present = list(filter(None, masks))
        self.masks.update(present)
        for image in images:
            self.edit(image).masks += present
        if None in masks:
            self.report(where, images, "missing-files", "names a mask that is not here. Add it, or correct the name.")

    def report(self, where: str, images: Sequence[str], check: str, fault: str) -> None:
        """Add a finding about a row that could not be used, and mark its images as doubtful."""
        self.findings.append(Finding(check, f"{basename(where)} {fault}", images[0]))
        for image in images:
            self.edit(image).doubtful = True


def join_tables(tree: Tree, options: Options, pairing: Pairing, details: Details, series: SeriesFiles) -> Join:
    """Read the given table and, unless it has the patients, those in the tree. Tables that name files come first."""
    given = columns.given_tables(options)
    tables = [(table, "") for table in given]
    if not any(map(columns.has_patients, given)):
        tables += columns.found_tables(tree, options)
    _require_stated_columns([table for table, _ in tables], options, details)
    join = Join(options.keep_columns, options.labels)
    example = next(iter(pairing.masks), "scan.png")
    matchers = RowMatchers(tree, pairing, series, {folder for _, folder in tables})
    by_file = [(table, folder, matchers.near(folder).match(table, folder)) for table, folder in tables]

    for table, folder, matched in by_file:
        if matched and _add_table(join, table, matched):
            images = by_row(matched.images)
            for row, masks in matchers.near(folder).named_masks(table, images, folder).items():
                join.add_masks(table.where(row), images[row], masks)
    details = {image: _with_facts(about, join.facts.get(image)) for image, about in details.items()}
    for table, folder, matched in by_file:
        if not matched and columns.has_patients(table):
            if not _add_by_patient(join, table, folder, matchers.near(folder), details, pairing):
                _require_header(table)
                raise _unused_patients(table, example)
        else:
            _require_header(table)

    for table, _, matched in by_file:
        if matched and "patient" not in options.columns:
            _ask_about_unknown_ids(join, table, matched)
    if given and not any(table.name in join.tables for table in given):
        raise BusdataError(
            f"{given[0].name} says nothing about these images. It needs a column 'image' with names such as "
            f"{example}, and a column 'patient' or 'label'; it has: {', '.join(given[0].columns)}."
        )
    _refuse_lost_zeros(join, pairing)
    return join


def _with_facts(details: ImageDetails, facts: TableFacts | None) -> ImageDetails:
    if facts is None:
        return details
    side = side_in_table(facts.values.get("side", "")) or details.side
    view = facts.values.get("view", details.view)
    return replace(details, table_patient=facts.values.get("patient"), side=side, view=view)


def _add_by_patient(
    join: Join, table: Table, folder: str, matcher: RowMatcher, details: Details, pairing: Pairing
) -> bool:
    """Record the values of a table that has patients but no file names; False if it fits no image."""
    masks = matcher.named_masks(table, dict.fromkeys(table.rows, ()), folder)
    named: set[str] = set()
    for own in masks.values():
        named.update(filter(None, own))
    near = {image: details[image] for image in matcher.images if image in details and image not in named}
    matched = match_patients(table, near)
    if matched is None:
        return False
    join.masks |= named
    _narrow_to_views(join, table, matched, details, pairing, masks)
    _report_unplaced(join, table, matched)
    return _add_table(join, table, matched)


def _narrow_to_views(
    join: Join,
    table: Table,
    matched: MatchedRows,
    details: Details,
    pairing: Pairing,
    masks: Mapping[TableRow, NamedMasks],
) -> None:
    """Keep the label and the masks of a patient's row from the views to which they may not belong.

    A row's masks go to its only view, or to the views after which they are named; it then speaks for those alone.
    """
    label = columns.label_column(table, join.labels)
    narrowed = []
    for row, images in by_row(matched.images).items():
        where, named = table.where(row), set(masks[row])
        masked = [image for image in images if named.intersection(pairing.masks[image])]
        unpaired = named.difference(*(pairing.masks[image] for image in masked))
        if is_one_view(images, details):
            join.add_masks(where, images, masks[row])
        elif unpaired:
            fault = "names a mask that is missing or fits no single view; not used. Give the row its side and view."
            join.report(where, images, "annotation", fault)
        own = masked or images
        if not masked and row in matched.sideless and _tells_of_lesion(row.text(label), join.labels):
            fault = "labels a patient with images of both breasts; not used. Give the row its side."
            join.report(where, images, "annotation", fault)
            own = []
        narrowed += [(row, image) for image in own]
        matched.relatives += [(row, image) for image in sorted(set(images).difference(own))]
    matched.images = narrowed


def _tells_of_lesion(written: str | None, labels: Mapping[str, Label]) -> bool:
    return written is not None and label_in_table(written, labels) != "normal"


def _report_unplaced(join: Join, table: Table, matched: MatchedRows) -> None:
    """Report the rows that may be about images whose date, side or view does not tell."""
    for row, images in by_row(matched.undated).items():
        fault = "is one of several visits, and these images' date fits none or several; not used. Correct the dates."
        join.report(table.where(row), images, "annotation", fault)
    placed = {image for _, image in matched.images}
    for row, images in by_row(matched.unplaced).items():
        unplaced = [image for image in images if image not in placed]
        if unplaced:
            fault = "may be about images whose side or view is unknown; not used for them. Put both in their names."
            join.report(table.where(row), unplaced, "annotation", fault)


def _add_table(join: Join, table: Table, matched: MatchedRows) -> bool:
    """Record the table's values; False if it has none of use."""
    used = columns.field_columns(table, matched.column, join.labels)
    kept = _other_columns(join, table, {matched.column, *used.values()}) if join.keep_columns else []
    has_persons = _add_persons(join, table, matched)
    if not (used or kept or has_persons or columns.mask_columns(table)):
        return False
    if matched.by_patient:  # the images' own sides and views chose the row, and a study is no series
        used = {name: column for name, column in used.items() if name in ("patient", "label")}
    by_study = "series" in used and columns.may_count_studies(table, used["series"])
    by_case = "patient" in used and columns.may_count_lesions(table, used["patient"])

    for row, image in matched.relatives:
        facts = join.edit(image)
        _set_patient(facts, row.cells[matched.column], table, row, image, by_case)
        facts.by_patient = True
    for row, image in matched.images:
        facts, where = join.edit(image), table.where(row)
        facts.by_patient |= matched.by_patient
        facts.has_row = True
        for name, column in used.items():
            if name == "patient":
                _set_patient(facts, row.cells[column], table, row, image, by_case)
            elif row.text(column):
                if matched.by_patient and name == "label" and name not in facts.values:
                    facts.inherited = True
                _set_value(facts, name, row.cells[column], where, image)
        if by_study and "patient" in facts.values and facts.origins.get("series") == where:
            del facts.values["series"], facts.origins["series"]  # its stills are bound already, and stay comparable
        for column in kept:
            values = facts.columns.setdefault(table.columns[column], [])
            if row.cells[column] and row.cells[column] not in values:
                values.append(row.cells[column])

    join.tables.append(table.name)
    if "patient" in used:
        join.has_patients = True
        join.patient_header = table.columns[used["patient"]]
    _report_rows_without_files(join, table, matched)
    return True


def _add_persons(join: Join, table: Table, matched: MatchedRows) -> bool:
    """Record who each image's patient is by her name and birth date; False if the table lacks either."""
    found = columns.person_columns(table)
    if found is None:
        return False
    names, born = found
    for row, image in (*matched.images, *matched.relatives):
        name = "^".join(row.cells[column] for column in names).replace(",", "^")
        dates = dates_in(row.cells[born])
        if dates:
            year, month, day = min(dates)
            join.edit(image).person = person_digest(name, f"{year:04}{month:02}{day:02}")
    return True


def _report_rows_without_files(join: Join, table: Table, matched: MatchedRows) -> None:
    for row in matched.without_file:
        join.without_file.append((table.where(row), row.cells[matched.column]))
    if matched.without_file:
        first = matched.without_file[0]
        cell = first.cells[matched.column]
        join.findings.append(missing_files(table, len(matched.without_file), first, cell if is_media(cell) else None))


def _other_columns(join: Join, table: Table, used: set[int]) -> list[int]:
    """The columns to keep as they are. Names, birth dates and a second column of patients are never kept."""
    used = used.union(columns.mask_columns(table))
    kept, dropped = [], []
    for column, header in enumerate(table.columns):
        if not header or column in used:
            continue
        if columns.is_personal(header):
            dropped.append(f"'{header}'")
        else:
            kept.append(column)
    if dropped:
        headers = ", ".join(dropped)
        message = f"{basename(table.name)}: not kept despite --keep-columns, since they identify patients: {headers}."
        join.findings.append(Finding("dropped-columns", message))
    return kept


def _set_patient(facts: TableFacts, patient: str, table: Table, row: TableRow, image: str, by_case: bool) -> None:
    """Record an image's patient. A column of patients outranks one of cases in another table, as in its own."""
    has_one = "patient" in facts.values
    if is_placeholder(patient) or (has_one and by_case and not facts.may_count_lesions):
        return
    if has_one and facts.may_count_lesions and not by_case:
        del facts.values["patient"], facts.origins["patient"]
    if "patient" not in facts.values:
        facts.may_count_lesions = by_case
        facts.patient_table = table.name
    if loose_id(facts.values.get("patient", "")) != loose_id(patient):
        _set_value(facts, "patient", patient, table.where(row), image)


def _set_value(facts: TableFacts, name: str, value: str, where: str, image: str) -> None:
    """Record one field of an image. Two rows may spell it differently, but must not disagree."""
    if name in ("patient", "series") and _ROUNDED.fullmatch(value):
        raise BusdataError(f"{where}: a spreadsheet rounded the {name} to {value}. Export the ids again, as text.")
    earlier = facts.values.setdefault(name, value)
    origin = facts.origins.setdefault(name, where)
    if earlier == value or fold(earlier) == fold(value):
        return
    if name != "label" or label_in_table(value) is None or label_in_table(value) != label_in_table(earlier):
        raise BusdataError(f"{image} has the {name} '{earlier}' in {origin} but '{value}' in {where}. Correct one.")


def _ask_about_unknown_ids(join: Join, table: Table, matched: MatchedRows) -> None:
    """Ask whether a column of ids under an unknown header holds the patients, unless a table has given those."""
    cases = columns.patient_column(table)
    if cases is not None and not columns.may_count_lesions(table, cases):
        return
    for _, image in matched.images:
        facts = join.about(image)
        if "patient" in facts.values and not facts.may_count_lesions:
            return
    column = columns.possible_patient_column(table, matched.column if cases is None else cases, matched.column)
    if column is None:
        column = _column_grouping_like_ids(table, matched, cases)
    if column is None:
        return
    cells = {image: row.cells[column] for row, image in matched.images}
    ids = {image: loose_id(cell) for image, cell in cells.items() if not is_placeholder(cell)}
    header = table.columns[column]
    text = f"In {basename(table.name)}, the column '{header}' gives several images one id. Is that their patient?"
    choices = (
        Choice(f"Yes: it names {counted(len(set(ids.values())), 'patient')}.", {"column": {"patient": header}}),
        Choice("No.", {"column": {"patient": "" if cases is None else table.columns[cases]}}),
    )
    join.doubts.append(Doubt(text, choices, (ids,)))


def _column_grouping_like_ids(table: Table, matched: MatchedRows, cases: int | None) -> int | None:
    """Find an unused column whose values repeat, and divide the images as patients would."""
    rows = {row.line: row for row, _ in matched.images}
    images = [{image} for _, image in matched.images]
    for column, header in enumerate(table.columns):
        if column in (matched.column, cases, *table.stated.values()) or columns.names_pictures(table, column):
            continue
        values = list(filter(None, (row.text(column) for row in rows.values())))
        cells = [row.cells[column] for row, _ in matched.images]
        if len(set(values)) < len(values) and groups_like_ids(header, cells, images):
            return column
    return None


def _require_stated_columns(tables: Sequence[Table], options: Options, details: Details) -> None:
    """Refuse a --column that names neither a table's column nor a DICOM tag."""
    has_headers = any(about.has_header for about in details.values())
    tags = list(HEADER_IDS) if has_headers else []
    if any(map(columns.person_columns, tables)):
        tags.append("PatientName")
    for name, header in options.columns.items():
        is_a_tag = name == "patient" and header.casefold() in map(str.casefold, tags)
        if header and not is_a_tag and all(table.find(header) is None for table in tables):
            found = "; ".join(f"{basename(table.name)} has {', '.join(table.columns)}" for table in tables)
            raise BusdataError(
                f"No table has the column '{header}' that --column {name} names: {found or 'there is no table'}. "
                f"Correct it, give the table with --table, or withdraw it with --column {name}=auto."
            )


def _require_header(table: Table) -> None:
    if any(map(is_media, table.columns)):
        raise BusdataError(f"{table.name} has no header. Add a first line such as: image,patient,label")


def _unused_patients(table: Table, example: str) -> BusdataError:
    """The error for patients that fit no image. A table may be about something else, but these would leak."""
    first = f" Its line {table.rows[0].line} reads: {', '.join(table.rows[0].cells[:4])}." if table.rows else ""
    return BusdataError(
        f"{table.name} has a patient column, but none of its rows names an image here.{first} Give it a "
        f"column 'image' with names such as {example}, name the right table "
        "with --table, name its column of images with --column image=HEADER, or move it out of the folder."
    )


def _refuse_lost_zeros(join: Join, pairing: Pairing) -> None:
    """Refuse names that a spreadsheet turned from 007 into 7, after which only the rows from 100 on would match."""
    if not join.without_file:
        return
    unlisted = {stem(image).lstrip("0"): image for image in pairing.masks if image not in join.facts}
    for where, cell in join.without_file:
        image = unlisted.get(cell.lstrip("0"))
        if cell.isdigit() and image:
            raise BusdataError(
                f"{where}: '{cell}' names no file, while {image} has no row. Write the names with their leading zeros."
            )
