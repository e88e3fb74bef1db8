"""What the columns of somebody's own table mean."""

import re
from typing import Literal

from busdata.errors import BusdataError
from busdata.names import fold, is_media, words
from busdata.sources.labels import label_in_table
from busdata.sources.mask_names import MASK_WORDS
from busdata.sources.table import Table, known

Field = Literal["file", "patient", "label", "series", "side", "view", "mask"]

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
}
_MEANINGS = {
    header: (field, tier)
    for field, tiers in _HEADERS.items()
    for tier, headers in enumerate(tiers)
    for header in headers.split()
}
_ID_WORDS = ("identifier", "number", "index", "code", "uid", "ids", "idx", "num", "key", "id", "no", "nr")
_PATIENT_WORDS = {"patient", "patients", "subject", "participant", "paciente", "mrn"}
_HOSPITAL_WORDS = {"mrn", "medical", "hospital", "nhs"}
_TRAITS = {"age", "sex", "gender", "weight", "height", "bmi", "birth", "dob", "date", "race", "ethnicity", "position"}
_TRAITS |= {"history", "status", "count", "n", "of", "per", "total", "notes", "orientation", "consent", "size"}
_NOT_PATIENTS = {"fold", "split", "birads", "rads", "device", "scanner", "machine", "probe", "site", "center", "centre"}
_NOT_PATIENTS |= {"hospital", "reader", "radiologist", "annotator", "frame", "slice", "icd", "stage", "grade", "of"}
_PERSONAL = re.compile(
    r"birth|geburt|naissance|nacimiento|nascimento|nascita|姓名|出生|(sur|fore|vor|nach)name"
    r"|(first|last|given|family|middle|maiden|full|patients?)names?|^(patients?)?(dob|born|initials)"
    r"|^([fl]?names?|nom|pr[eé]nom|nombre|apellidos?|nome|cognome)$"
)
_LIKE_ID = re.compile(r"[^\W\d_]+[-_ ]?\d+|0\d+")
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
    meanings = ((at, meaning(header)) for at, header in enumerate(table.columns))
    columns = [at for _, at in sorted((found[1], at) for at, found in meanings if found and found[0] == field)]
    return [at for at in columns if not (field == "patient" and _holds_flags(table, at))]


def _holds_flags(table: Table, column: int) -> bool:
    """As patient_guessed and new_patient do, which name nobody."""
    cells = {row.cells[column].lower() for row in table.rows} - {""}
    return bool(cells) and cells <= {"true", "false", "yes", "no"}


def identifies(header: str) -> bool:
    """Whether a patient column holds a hospital's own numbers, or names."""
    return not _HOSPITAL_WORDS.isdisjoint(words(header)) or fold(header).endswith("name")


def is_personal(header: str) -> bool:
    """Whether a column holds patients' ids, names or birth dates."""
    named, field = words(header), meaning(header)
    return "dob" in named or bool(_PERSONAL.search("".join(named))) or (field is not None and field[0] == "patient")


def names_pictures(table: Table, column: int) -> bool:
    return any(is_media(row.cells[column]) for row in table.rows)


def mask_columns(table: Table) -> list[int]:
    """MONAI and nnU-Net call a mask a label."""
    return candidates(table, "mask") + [at for at in candidates(table, "label") if names_pictures(table, at)]


def label_column(table: Table) -> int | None:
    """The likeliest column that says benign or malignant in words, or else the likeliest of all."""
    columns = [at for at in candidates(table, "label") if not names_pictures(table, at)]
    in_words = (at for at in columns if any(map(label_in_table, {row.cells[at] for row in table.rows})))
    return next(in_words, columns[0] if columns else None)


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
                "and they group the rows differently. Rename or remove the one that is not."
            )
    return first


def repeating_id_column(table: Table, file_column: int) -> int | None:
    """A column called just `ID` or `Name` that gives several files one value can only be their patient."""
    for at, header in enumerate(table.columns):
        if at != file_column and fold(header) in ("id", "name") and _links_more(table, at, file_column):
            return at
    return None


def possible_patient_column(table: Table, file_column: int) -> int | None:
    """A column of unknown meaning whose header or values look like ids, and that gives several files one of them."""
    for at, header in enumerate(table.columns):
        named = set(words(header))
        if at == file_column or meaning(header) or named & _NOT_PATIENTS:
            continue
        values = filter(None, (known(row.cells[at]) for row in table.rows))
        if (named.intersection(_ID_WORDS) or all(map(_LIKE_ID.fullmatch, values))) and _links_more(
            table, at, file_column
        ):
            return at
    return None


def _links_more(table: Table, column: int, than: int) -> bool:
    """Whether `column` joins two rows that `than` keeps apart."""
    seen: dict[str, str] = {}
    for row in table.rows:
        value, other = known(row.cells[column]), known(row.cells[than]) or f"line {row.line}"
        if value and seen.setdefault(fold(value), fold(other)) != fold(other):
            return True
    return False
