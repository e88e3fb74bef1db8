import pandas as pd
import pytest

import busdata
from busdata.exports import FORMATS
from busdata.phantoms.files import write_dicom
from busdata.store.folder import Store
from tests.exports.studies import place
from tests.scenes import phantom, save, save_all

PATIENTS = ["Alderman", "Alderman", "Brightwell", "Castellano"]
SECRETS = [*PATIENTS, "Wardname", "MRN9", "freetext"]


def everything_in(folder):
    return b"\n".join(
        str(path.relative_to(folder)).encode() + (path.read_bytes() if path.is_file() else b"")
        for path in folder.rglob("*")
    ).lower()


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hospital")
    root, rows = folder / "Wardname", ["image,MRN,label,side,view,comment"]
    for number, patient in enumerate(PATIENTS):
        write_dicom(root / f"{patient}/{number}.dcm", phantom(number).image, PatientName=patient)
        save(root / f"{patient}/{number}_mask.png", phantom(number).lesions[0])
        view = "freetext" if number else "AP"
        rows.append(f"{patient}/{number}.dcm,MRN9{patient},freetext,freetext,{view},freetext")
    (root / "Castellano/broken.dcm").write_bytes(b"no image")
    (root / "table.csv").write_text("\n".join(rows))
    busdata.ingest(root, manifests=folder / "manifests", keep_columns=True, pattern="{patient}/{}")
    busdata.ingest(save_all(folder / "open", {"kept.png": phantom(9).image}), manifests=folder / "manifests")
    place(folder / "manifests", "plain", lambda sample: ("train" if "Alderman" in sample else "val", None))
    return folder / "manifests"


@pytest.mark.parametrize("format", FORMATS)
def test_nothing_that_identifies_a_patient_leaves(hospital, export, tmp_path, format):
    result = export(hospital, format)
    key, content = Store(hospital).key, everything_in(tmp_path / "out")
    for secret in [*(word.encode() for word in SECRETS), key, key.hex().encode(), str(hospital.parent).encode()]:
        assert secret.lower() not in content
    assert result.left_out["excluded by the split: unreadable image"] == 1


def test_the_workspace_keeps_the_way_back(hospital, export):
    result = export(hospital, "csv")
    assert result.aliases == {"Wardname": "hospital1", "open": "hospital2"} and result.renamed.is_relative_to(hospital)
    sheet = pd.read_csv(result.path / "samples.csv", index_col="name")
    names = pd.read_csv(result.renamed, index_col="sample_id")["name"].sort_index()
    files = [f"Wardname/{patient}/{number}.dcm" for number, patient in enumerate(PATIENTS)]
    assert names.index.tolist() == [*files, "open/kept.png"]
    assert pd.factorize(sheet["patient_id"][names])[0].tolist() == [0, 0, 1, 2, -1]
    assert sheet["view"].dropna().tolist() == ["AP"]
    assert sheet["sample_id"].isna().all()
    assert set(export(hospital, "monai", out="other").rows["name"]) == set(names[files])


def test_dicom_files_without_any_id_are_renamed(data, workspace, export, tmp_path):
    for number, patient in enumerate(PATIENTS[1:]):
        write_dicom(data / f"{patient}.dcm", phantom(number).image, PatientID="")
    busdata.ingest(data, manifests=workspace)
    place(workspace, "plain", lambda sample: ("train" if "Alderman" in sample else "val", None))
    assert export(workspace, "csv").cases == 3
    assert b"alderman" not in everything_in(tmp_path / "out")


def test_plain_ids_in_a_hospitals_cohort_are_hidden_too(workspace, export, tmp_path):
    for number, header in enumerate(("MRN", "patient")):
        root = save_all(tmp_path / f"part{number}", {"scan.png": phantom(number).image})
        (root / "table.csv").write_text(f"image,{header}\nscan.png,MRN9{number}")
        busdata.ingest(root, manifests=workspace, cohort="clinic")
    place(workspace, "plain", lambda sample: ("train" if "part0" in sample else "val", None))
    assert export(workspace, "csv", datasets=["part1"]).aliases == {"part1": "hospital2"}
    assert b"mrn9" not in everything_in(tmp_path / "out")
