"""Recognise the user's own tables in a dataset, and what their columns mean."""

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Literal

from busdata.errors import BusdataError
from busdata.names import extension, fold, is_media, parent, stem, words
from busdata.sources.labels import NO_LABELS, label_in_table
from busdata.sources.mask_names import MASK_WORDS
from busdata.sources.record import Label, Options
from busdata.sources.table import UNREAD_WORKBOOKS, WORKBOOKS, IsColumn, Table, compact, known, read_given, read_tables
from busdata.sources.tree import Tree

Field = Literal["file", "patient", "label", "series", "side", "view", "mask", "date"]

# Headers less their words for "id", in tiers: a column of an earlier tier is preferred.
_HEADERS: dict[Field, tuple[str, ...]] = {
    "patient": (
        "patient patients patientin paciente paziente pacjent pacjenta pasien hasta pat pt pid subject subj "
        "participant person individual woman mrn medicalrecord hospitalnumber nhs 患者 病人 患者编号 病人编号",
        "case cases caso",
        "patientname subjectname",
    ),
    "file": (
        "path filepath imagepath imgpath imagefilepath relativepath relpath fullpath",
        "file files filename filenames fname image images img imagename imagenames imgname imgnames imagefile "
        "imgfile imagefilename imgfilename picture imagen imagem bild datei dateiname fichier archivo",
        "name scan sample frame stem id",
    ),
    "label": (
        "label labels classlabel labelname",
        "class classname classification pathology benignmalignant malignantbenign",
        "diagnosis dx category target malignancy malignant ismalignant type lesiontype tumortype outcome histology",
    ),
    "series": ("series seriesinstance video videoname clip cine sweep volume", "study studyinstance exam accession"),
    "side": ("side laterality breastside imagelaterality breast",),
    "view": ("view viewname viewposition plane orientation",),
    "mask": (),
    "date": (
        "studydate examdate scandate visitdate acquisitiondate imagedate dateofexam dateofscan dateofstudy dateofvisit",
        "date datum fecha 日期 检查日期",
    ),
}
_MEANINGS = {
    header: (field, tier)
    for field, tiers in _HEADERS.items()
    for tier, headers in enumerate(tiers)
    for header in headers.split()
}
STATED_FIELDS = ("image", "patient", "label", "series", "side", "view", "mask", "date")  # as --column calls them
_ID_WORDS = ("identifier", "number", "index", "code", "uid", "ids", "idx", "num", "key", "id", "no", "nr")
_PATIENT_WORDS = {"patient", "patients", "subject", "participant", "paciente", "mrn"}
_TRAITS = {"age", "sex", "gender", "weight", "height", "bmi", "birth", "dob", "date", "race", "ethnicity", "position"}
_TRAITS |= {"history", "status", "count", "n", "of", "per", "total", "notes", "orientation", "consent", "size"}
_NOT_PATIENTS = {"fold", "split", "birads", "rads", "device", "scanner", "machine", "probe", "site", "center", "centre"}
_NOT_PATIENTS |= {"hospital", "reader", "radiologist", "annotator", "frame", "slice", "icd", "stage", "grade", "of"}
_NOT_PATIENTS |= {"dataset", "source"}
_PERSONAL = re.compile(
    r"birth|geburt|naissance|nacimiento|nascimento|nascita|姓名|出生|(sur|fore|vor|nach)name"
    r"|(first|last|given|family|middle|maiden|full|patients?)names?|^(patients?)?(dob|born|initials)"
    r"|^([fl]?names?|nom|pr[eé]nom|nombre|apellidos?|nome|cognome)$"
)
_NAME = re.compile(r"(patients?|subject|full)?name|nombre|nome|姓名")
_FAMILY_NAME = re.compile(r"(patients?)?(sur|nach|last|family)name|nom|apellidos?|cognome")
_GIVEN_NAME = re.compile(r"(patients?)?(fore|vor|first|given)name|pr[eé]nom")
_BIRTH_DATE = re.compile(
    r"(patients?)?(dob|born|birth(date|day)|dateofbirth|geburtsdatum|出生日期)|.*(naissance|nacimiento)"
)
_LIKE_ID = re.compile(r"[^\W\d_]+[-_ ]?\d+|0\d+|\d{6,}")
_LAST_TIER = 3
_TABLE_EXTENSIONS = WORKBOOKS | {"csv", "tsv"}
_TOP = 2048  # bytes of a .txt file in which a header would be


def given_tables(options: Options) -> list[Table]:
    """Read the table that --table names: one, or one for each sheet."""
    tables = read_given(options.table, _is_column_under(options)) if options.table else []
    return [with_stated(table, options.columns) for table in tables]


def found_tables(tree: Tree, options: Options) -> Iterator[tuple[Table, str]]:
    """Read each table in the tree, other than the given one, and yield it with its folder."""
    for name in table_files(tree):
        if options.table and options.table.resolve() == tree.path(name).resolve():
            continue
        for table in read_tables(tree, name, _is_column_under(options)):
            yield with_stated(table, options.columns), parent(name)


def table_files(tree: Tree) -> list[str]:
    """The files that hold tables. An .xls file may hold the patients, so it is listed unless it was saved again."""
    found = [name for name in tree.files if extension(name) in _TABLE_EXTENSIONS or _is_text_table(tree, name)]
    saved = set(map(stem, found))
    unread = [name for name in tree.files if extension(name) in UNREAD_WORKBOOKS and stem(name) not in saved]
    return found + unread


def _is_text_table(tree: Tree, name: str) -> bool:
    """Whether it is a .txt file that has a line with two known headers. Most are notes or lists."""
    if extension(name) != "txt":
        return False
    try:
        lines = tree.read(name, _TOP).decode(errors="ignore").replace("\0", "").splitlines()
    except OSError:
        return False
    first_words = lines[0].split() if lines else []
    if len(first_words) > 1 and all(map(is_column, first_words)):
        return True
    for line in lines:
        headers = [cell for cell in re.split(r"[,;\t|]", line) if len(cell.split()) <= 2 and is_column(cell)]
        if len(headers) >= 2:
            return True
    return False


def _is_column_under(options: Options) -> IsColumn:
    """As `is_column`, with the headers that --column names too."""
    stated = {compact(header) for header in options.columns.values() if header}
    return lambda cell: is_column(cell) or compact(cell) in stated


def meaning(header: str) -> tuple[Field, int] | None:
    """The field that a header names, and how directly: `Patient ID`, `patient_no` and `PATIENTID` are one."""
    named = [word for word in words(header) if not word.isdigit()]
    whole = "".join(named)
    if whole in _MEANINGS:
        return _MEANINGS[whole]
    for word in _ID_WORDS:
        for rest in (whole.removesuffix(word), whole.removeprefix(word)):
            if rest in _MEANINGS:
                return _MEANINGS[rest]
    if whole.startswith("mask") or (MASK_WORDS - {"label", "labels"}).intersection(named):
        return "mask", 0
    for word in named:
        if word in ("label", "class", "diagnosis", "pathology"):
            return "label", _LAST_TIER
        if word in ("file", "filename", "path"):
            return "file", _LAST_TIER
    if (_PATIENT_WORDS.intersection(named) or "patientid" in whole) and _TRAITS.isdisjoint(named):
        says_id = whole.endswith(_ID_WORDS) or "id" in named
        return "patient", 0 if says_id else _LAST_TIER
    return None


def is_column(cell: str) -> bool:
    """Whether a cell looks like a header. Values such as patient_01 and image2.png do not."""
    return not cell[-1:].isdigit() and not is_media(cell) and meaning(cell) is not None


def candidates(table: Table, field: Field) -> list[int]:
    """The positions of the columns that may give `field`, likeliest first."""
    if field in table.stated:
        stated = table.stated[field]
        return [] if stated is None else [stated]
    tiers = {}
    for column, header in enumerate(table.columns):
        found = meaning(header)
        if found is None or found[0] != field or column in table.stated.values():
            continue
        if not (field == "patient" and _holds_flags(table, column)):
            tiers[column] = found[1]
    return sorted(tiers, key=tiers.__getitem__)


def first_candidate(table: Table, field: Field) -> int | None:
    return next(iter(candidates(table, field)), None)


def field_columns(table: Table, file_column: int, labels: Mapping[str, Label]) -> dict[str, int]:
    """The column for each field of a record that the table gives."""
    patient = patient_column(table)
    if patient is None and "patient" not in table.stated:
        patient = _repeating_id_column(table, file_column)
    found = {
        "patient": patient,
        "label": label_column(table, labels),
        "series": first_candidate(table, "series"),
        "side": first_candidate(table, "side"),
        "view": first_candidate(table, "view"),
    }
    return {name: column for name, column in found.items() if column is not None}


def _holds_flags(table: Table, column: int) -> bool:
    """Whether a column says only yes and no, as patient_guessed and new_patient do, which name nobody."""
    cells = set(map(str.lower, table.cells(column))) - {""}
    return bool(cells) and cells <= {"true", "false", "yes", "no"}


def with_stated(table: Table, headers: Mapping[str, str]) -> Table:
    """The table with those of the user's `--column` options that name one of its columns, or say that none applies."""
    stated: dict[str, int | None] = {}
    for field, header in headers.items():
        column = table.find(header) if header else None
        if column is not None or not header:
            stated["file" if field == "image" else field] = column
    return replace(table, stated=stated)


def is_personal(header: str) -> bool:
    """Whether a column holds patients' ids, names or birth dates."""
    named = words(header)
    field = meaning(header)
    return "dob" in named or bool(_PERSONAL.search("".join(named))) or (field is not None and field[0] == "patient")


def names_pictures(table: Table, column: int) -> bool:
    """Whether any cell of a column is the name of a picture, a DICOM file, a volume or a video."""
    return any(map(is_media, table.cells(column)))


def mask_columns(table: Table) -> list[int]:
    """The columns that name masks. MONAI and nnU-Net call a mask a label."""
    labels = [column for column in candidates(table, "label") if names_pictures(table, column)]
    return candidates(table, "mask") + labels


def label_column(table: Table, labels: Mapping[str, Label] = NO_LABELS) -> int | None:
    """The likeliest column that says benign or malignant in words, or else the likeliest of all."""
    columns = [column for column in candidates(table, "label") if not names_pictures(table, column)]
    for column in columns:
        if any(label_in_table(cell, labels) for cell in set(table.cells(column))):
            return column
    return columns[0] if columns else None


def has_patients(table: Table) -> bool:
    return bool(candidates(table, "patient"))


def may_have_patients(table: Table) -> bool:
    """Whether it has patients, or a column of ids under an unknown header beside one of images."""
    if has_patients(table):
        return True
    for column in range(len(table.columns)):
        if names_pictures(table, column):
            return possible_patient_column(table, column) is not None
    return False


def patient_column(table: Table) -> int | None:
    """The likeliest column that holds ids. Another that is as likely must group the rows in the same way."""
    named = candidates(table, "patient")
    filled = [column for column in named if any(map(known, table.cells(column)))]
    if not filled:
        return named[0] if named else None
    first, *others = filled
    for other in others:
        if meaning(table.columns[other]) == meaning(table.columns[first]) and _links_more(table, other, first):
            raise BusdataError(
                f"{table.name}: both '{table.columns[first]}' and '{table.columns[other]}' look like the patient, "
                "and they group the rows differently. Name the one that is, as in "
                f"--column {shlex.quote('patient=' + table.columns[first])}."
            )
    return first


def _repeating_id_column(table: Table, file_column: int) -> int | None:
    """A column called just `ID` or `Name` that gives several files one value, as a patient or a lesion does."""
    for column, header in enumerate(table.columns):
        if column != file_column and fold(header) in ("id", "name") and _links_more(table, column, file_column):
            return column
    return None


def may_count_lesions(table: Table, patient: int) -> bool:
    """Whether the patient column is called `case` or just `id`, or the like, and the user has not vouched for it."""
    header = table.columns[patient]
    return "patient" not in table.stated and (meaning(header) == ("patient", 1) or fold(header) == "id")


def person_columns(table: Table) -> tuple[list[int], int] | None:
    """The columns of the patient's name, the family name first, and that of her birth date. None unless it has both."""
    headers = {column: "".join(words(header)) for column, header in enumerate(table.columns)}

    def first(regex: re.Pattern[str]) -> list[int]:
        fitting = [column for column, header in headers.items() if regex.fullmatch(header)]
        return [column for column in fitting if not names_pictures(table, column)][:1]

    names = (first(_FAMILY_NAME) or first(_NAME)) + first(_GIVEN_NAME)
    born = first(_BIRTH_DATE)
    return (names, born[0]) if names and born else None


def may_count_studies(table: Table, series: int) -> bool:
    """Whether the series column is called `study`, or the like, and the user has not vouched for it."""
    return "series" not in table.stated and meaning(table.columns[series]) != ("series", 0)


def possible_patient_column(table: Table, known_column: int, file_column: int | None = None) -> int | None:
    """A column that looks like ids, by its header or its values, and joins rows that `known_column` keeps apart."""
    for column in range(len(table.columns)):
        is_free = column not in (known_column, file_column, *table.stated.values())
        if is_free and _looks_like_ids(table, column) and _links_more(table, column, known_column):
            return column
    return None


def _looks_like_ids(table: Table, column: int) -> bool:
    header = table.columns[column]
    found = meaning(header)
    if found:
        return found[0] == "patient" and not _holds_flags(table, column)
    named = set(words(header))
    if named & _NOT_PATIENTS:
        return False
    values = filter(known, table.cells(column))
    return bool(named.intersection(_ID_WORDS)) or all(map(_LIKE_ID.fullmatch, values))


def _links_more(table: Table, column: int, than: int) -> bool:
    """Whether `column` joins two rows that `than` keeps apart."""
    seen: dict[str, str] = {}
    for row in table.rows:
        value = row.text(column)
        other = row.text(than) or f"line {row.line}"
        if value and seen.setdefault(fold(value), fold(other)) != fold(other):
            return True
    return False
