"""The way from the user's own patient ids to those in the workspace and in exports."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from busdata.arguments import StrPath
from busdata.errors import BusdataError
from busdata.exports.privacy import exported_patient_ids
from busdata.spreadsheet import as_csv
from busdata.store.atomic import replacing
from busdata.workspace import Workspace, retry_on_damaged_cache


@dataclass(frozen=True)
class Patients:
    patients: int
    samples: int  # that have a patient
    path: Path | None
    rows: pd.DataFrame  # sample_id, dataset, patient as it is written, patient_id and exported_patient_id


@retry_on_damaged_cache
def patients(*, manifests: StrPath = "manifests", out: StrPath | None = None) -> Patients:
    """List each sample's patient as your files write her, beside her id in the workspace and in exports.

    The ids are read from your files again, since the workspace keeps only their hashes.

    Args:
        manifests: The workspace.
        out: A new CSV file for the list, which only you may read.
    """
    path = None if out is None else Path(out).expanduser()
    if path and path.exists():
        raise BusdataError(f"{path} exists. Name a new file.")
    with Workspace.open(manifests) as workspace:
        readings = workspace.readings()
        written = [
            (name, record.path, record.written_id or record.patient)
            for name, reading in readings.items()
            for record in reading.records
            if record.patient
        ]
        rows = workspace.samples()[["sample_id", "dataset", "path", "patient_id"]]
        rows = rows.merge(pd.DataFrame(written, columns=["dataset", "path", "patient"], dtype="str"))
        exported = exported_patient_ids(rows, readings.values(), lambda: workspace.store.key)
    rows = rows[["sample_id", "dataset", "patient", "patient_id"]].assign(exported_patient_id=exported)
    if path:
        with replacing(path) as file:
            Path(file.name).chmod(0o600)
            file.write(as_csv(rows))
    return Patients(rows["patient_id"].nunique(), len(rows), path, rows)
