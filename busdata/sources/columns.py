"""What the columns of somebody's own table mean."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from busdata.errors import BusdataError
from busdata.names import fold, is_media, words
from busdata.sources.labels import NO_LABELS, label_in_table
from busdata.sources.mask_names import MASK_WORDS
from busdata.sources.record import Label
from busdata.sources.table import Table, known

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
_LIKE_ID = re.compile(r"[^\W\d_]+[-_ ]?\d+|0\d+|\d{6,}")
_LAST_TIER = 3


def meaning(header: str) -> tuple[Field, int] | None:
    """The field that a header names, and how directly: `Patient ID`, `patient_no` and `PATIENTID` are one."""
    named = [word for word in words(header) if not word.isdigit()]
    whole = "".join(named)
    for key in (whole, *(cut(word) for word in _ID_WORDS for cut in (whole.removesuffix, whole.removeprefix))):
        if key in _MEANINGS:
            return _MEANINGS[key]
    if whole.startswith("mask") or (MASK_WORDS - {"label", "labels"}).intersection(named):
        return "mask", 0
    for word in named:
        if word in ("label", "class", "diagnosis", "pathology"):
            return "label", _LAST_TIER
        if word in ("file", "filename", "path"):
            return "file", _LAST_TIER
    if (_PATIENT_WORDS.intersection(named) or "patientid" in whole) and _TRAITS.isdisjoint(named):
        return "patient", 0 if whole.endswith(_ID_WORDS) or "id" in named else _LAST_TIER
    return None


def is_column(cell: str) -> bool:
    """Whether a cell looks like a header. Values such as patient_01 and image2.png do not."""
    return not cell[-1:].isdigit() and not is_media(cell) and meaning(cell) is not None


def candidates(table: Table, field: Field) -> list[int]:
    """The positions of the columns that may give `field`, likeliest first."""
    if field in table.stated:
        stated = table.stated[field]
        return [] if stated is None else [stated]
    meanings = ((at, meaning(header)) for at, header in enumerate(table.columns))
    columns = [at for _, at in sorted((found[1], at) for at, found in meanings if found and found[0] == field)]
    columns = [at for at in columns if at not in table.stated.values()]
    return [at for at in columns if not (field == "patient" and _holds_flags(table, at))]


def _holds_flags(table: Table, column: int) -> bool:
    """As patient_guessed and new_patient do, which name nobody."""
    cells = {row.cells[column].lower() for row in table.rows} - {""}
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
    named, field = words(header), meaning(header)
    return "dob" in named or bool(_PERSONAL.search("".join(named))) or (field is not None and field[0] == "patient")


def names_pictures(table: Table, column: int) -> bool:
    return any(is_media(row.cells[column]) for row in table.rows)


def mask_columns(table: Table) -> list[int]:
    """MONAI and nnU-Net call a mask a label."""
    return candidates(table, "mask") + [at for at in candidates(table, "label") if names_pictures(table, at)]


def label_column(table: Table, labels: Mapping[str, Label] = NO_LABELS) -> int | None:
    """The likeliest column that says benign or malignant in words, or else the likeliest of all."""
    columns = [at for at in candidates(table, "label") if not names_pictures(table, at)]
    for at in columns:
        if any(label_in_table(cell, labels) for cell in {row.cells[at] for row in table.rows}):
            return at
    return columns[0] if columns else None


def patient_column(table: Table) -> int | None:
    """The likeliest column that holds ids. Another that is as likely must group the rows in the same way."""
    named = candidates(table, "patient")
    filled = [at for at in named if any(known(row.cells[at]) for row in table.rows)]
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


def repeating_id_column(table: Table, file_column: int) -> int | None:
    """A column called just `ID` or `Name` that gives several files one value can only be their patient."""
    for at, header in enumerate(table.columns):
        if at != file_column and fold(header) in ("id", "name") and _links_more(table, at, file_column):
            return at
    return None


def may_count_lesions(table: Table, patient: int) -> bool:
    """Whether the patient column is called `case`, or the like, and the user has not vouched for it."""
    return "patient" not in table.stated and meaning(table.columns[patient]) == ("patient", 1)


def possible_patient_column(table: Table, known_column: int, file_column: int | None = None) -> int | None:
    """A column that looks like ids, by its header or its values, and joins rows that `known_column` keeps apart."""
    for at in range(len(table.columns)):
        is_free = at not in (known_column, file_column, *table.stated.values())
        if is_free and _looks_like_ids(table, at) and _links_more(table, at, known_column):
            return at
    return None


def _looks_like_ids(table: Table, column: int) -> bool:
    header = table.columns[column]
    if found := meaning(header):
        return found[0] == "patient" and not _holds_flags(table, column)
    named = set(words(header))
    if named & _NOT_PATIENTS:
        return False
    values = [row.cells[column] for row in table.rows if known(row.cells[column])]
    return bool(named.intersection(_ID_WORDS)) or all(map(_LIKE_ID.fullmatch, values))


def _links_more(table: Table, column: int, than: int) -> bool:
    """Whether `column` joins two rows that `than` keeps apart."""
    seen: dict[str, str] = {}
    for row in table.rows:
        value, other = known(row.cells[column]), known(row.cells[than]) or f"line {row.line}"
        if value and seen.setdefault(fold(value), fold(other)) != fold(other):
            return True
    return False
