import pytest

from busdata.media.dicom_header import read_header
from busdata.media.pixels import Unreadable
from busdata.phantoms.files import write_dicom, write_dicom_seg, write_dicom_series
from tests.media.folders import LESION, VOLUME, Folder


def header(path):
    return read_header(Folder(path.parent), path.name)


@pytest.mark.parametrize("text", ["", " ", "Anonymous", "ANON", "unknown", "0", "0000", "N/A", "No ID", "-"])
def test_a_placeholder_is_no_patient(tmp_path, text):
    assert header(write_dicom(tmp_path / "a", VOLUME, PatientID=text)).patient_id is None


@pytest.mark.parametrize("text", ["007", "ANON0042", "P-10"])
def test_an_id_is_kept_as_text(tmp_path, text):
    assert header(write_dicom(tmp_path / "a", VOLUME, PatientID=text)).patient_id == text


@pytest.mark.parametrize(
    ("tags", "side", "view"),
    [
        ({"ViewName": "LLAT"}, "left", "LAT"),
        ({"SeriesDescription": "ABUS_R_AP"}, "right", "AP"),
        ({"ImageLaterality": "R", "SeriesDescription": "left medial"}, "right", "MED"),
        ({"SeriesDescription": "left and right, AP and LAT"}, None, None),
        ({"ViewName": "Surname"}, None, None),
    ],
)
def test_side_and_view(tmp_path, tags, side, view):
    found = header(write_dicom(tmp_path / "a", VOLUME, PatientName="Surname", PatientBirthDate="19700102", **tags))
    assert (found.side, found.view) == (side, view)
    assert "Surname" not in repr(found) and "19700102" not in repr(found)


def test_slices_and_their_segmentation(tmp_path):
    slices = write_dicom_series(tmp_path / "s", VOLUME)
    third, seg = header(slices[2]), header(write_dicom_seg(tmp_path / "seg", {"lesion": LESION}, slices))
    assert (third.role, third.frames, third.rows, third.columns, third.instance) == ("image", 1, 18, 26, 3)
    assert (third.position, third.orientation) == (1.0, (1, 0, 0, 0, 1, 0))
    assert (seg.role, seg.referenced_series, seg.referenced_sops[2]) == (
        "segmentation",
        (third.series_uid,),
        third.sop_uid,
    )


def test_a_report_is_no_image(tmp_path):
    found = header(write_dicom(tmp_path / "a", VOLUME, SOPClassUID="1.2.840.10008.5.1.4.1.1.88.33", Rows=None))
    assert (found.role, found.reason) == ("other", "a structured report")


def test_an_image_cut_in_its_header_is_not_taken_for_another_object(tmp_path):
    path = write_dicom(tmp_path / "a", VOLUME)
    whole = path.read_bytes()
    for length in range(whole.index(b"\x28\0\x10\0")):
        path.write_bytes(whole[:length])
        with pytest.raises(Unreadable):
            header(path)
