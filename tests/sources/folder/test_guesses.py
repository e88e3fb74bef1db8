from busdata import ingest
from busdata.phantoms.files import write_dicom, write_nrrd
from tests.media.folders import VOLUME


def test_guesses_are_marked_and_reported_once(lay_out, own):
    reading = own(lay_out("P1_LAP_1.nrrd", "P1_LAP_2.nrrd", "P2_LAP_1.nrrd"))
    assert reading.values("patient", "guessed") == [("P1", True), ("P1", True), ("P2", True)]
    assert reading.checks == [("guessed-patients", "P1_LAP_1.nrrd")]
    assert "3 files, such as P1_LAP_1.nrrd, were taken to name 2 patients" in reading.findings[0].message


def test_a_file_that_the_table_omits_joins_its_patient(lay_out, own):
    texts = {"t.csv": "file,patient\nP1_LAP.nrrd,0044719\npatient_2/a.png,0055820\n"}
    reading = own(lay_out("P1_LAP.nrrd", "P1_RAP.nrrd", "patient_2/a.png", "patient_2/b.png", texts=texts))
    assert reading.values("patient", "guessed", "aliases") == [
        ("0044719", False, ()),
        ("0044719", True, ("P1",)),
        ("0055820", False, ()),
        ("0055820", True, ("patient_2",)),
    ]


def test_a_volume_beside_a_dicom_view_is_bound_to_it(tmp_path):
    write_dicom(tmp_path / "data/P1_LAP.dcm", VOLUME, PatientID="0044719")
    write_nrrd(tmp_path / "data/P1_RAP.nrrd", VOLUME[::-1])
    first, second = ingest(tmp_path / "data", manifests=tmp_path / "m").samples.groupby("path")["links"].first()
    assert set(first) & set(second)


def test_a_guess_does_not_undo_a_table_s_series(lay_out, own):
    texts = {"t.csv": "file,series\na1_LAP.nrrd,s\nb2_RAP.nrrd,s\n"}
    assert own(lay_out("a1_LAP.nrrd", "b2_RAP.nrrd", texts=texts)).values("aliases") == [("series/s",)] * 2
