import numpy as np
import pytest

from busdata.phantoms.files import write_dicom, write_dicom_series

VOXELS = np.zeros((3, 4, 6), np.uint8)


@pytest.mark.parametrize(
    ("names", "source"),
    [
        (("a.nrrd", "a_mask.nrrd", "b.nii.gz", "notes.txt"), "abus"),
        (("a.nrrd", "b.png"), "folder"),
        (("a.nrrd", "b.mp4"), "folder"),
    ],
)
def test_a_folder_of_volumes_alone_is_abus(lay_out, read, names, source):
    assert read(lay_out(*names)).source.card.id == source


def test_dicom_sweeps_are_abus_but_cine_loops_are_not(tmp_path, read):
    write_dicom_series(tmp_path / "slices", VOXELS)
    write_dicom(tmp_path / "view", VOXELS, ViewName="RAP")
    assert read(tmp_path).source.card.organ == "breast"
    write_dicom(tmp_path / "loop", VOXELS)
    assert read(tmp_path).source.card.id == "folder"


def test_slices_of_another_modality_are_not_abus(tmp_path, read):
    write_dicom_series(tmp_path, VOXELS, Modality="CT")
    assert read(tmp_path).source.card.id == "folder"


def test_a_screenshot_of_a_scanned_patient_is_tolerated(tmp_path, read):
    write_dicom(tmp_path / "view", VOXELS, ViewName="RAP", PatientID="7")
    write_dicom(tmp_path / "shot", VOXELS[0], Modality="OT", PatientID="7")
    reading = read(tmp_path)
    assert (reading.source.card.id, reading.column("patient")) == ("abus", {"shot": "7", "view": "7"})
    write_dicom(tmp_path / "other", VOXELS[0], PatientID="8", StudyInstanceUID="1.8")
    assert read(tmp_path).source.card.id == "folder"
