import numpy as np
import pytest

from busdata.errors import BusdataError
from busdata.phantoms.files import write_dicom, write_nrrd
from busdata.sources.tree import Tree

STILL = np.zeros((4, 6), np.uint8)
REPORT = "1.2.840.10008.5.1.4.1.1.88.11"


def write_report(path):
    return write_dicom(path, STILL, SOPClassUID=REPORT, Rows=None, Columns=None)


def test_every_medium_is_a_record_or_a_finding(lay_out, own):
    root = lay_out("a.png", "b.nii.gz", "c.mp4", "d.npy", "lost.raw", "README", texts={"cut.dcm": "DICM"})
    write_dicom(root / "1.2.840.7", STILL, PatientID="7", StudyInstanceUID="1.2")
    write_nrrd(root / "e.nhdr", STILL[None])
    for name in ("SR1", "SR2"):
        write_report(root / name)
    reading = own(root)
    assert list(reading.records) == ["1.2.840.7", "a.png", "b.nii.gz", "c.mp4", "cut.dcm", "e.nhdr"]
    assert reading.values("patient", "hospital_id", "study", "private")[0] == ("7", "7", "1.2", True)
    assert reading.checks == [("no-image", "SR1"), ("unsupported", "d.npy"), ("unsupported", "lost.raw")]
    assert reading.findings[0].message == "SR1 is a structured report, like 1 other file; left out."


def test_reports_alone_are_refused(tmp_path, own):
    with pytest.raises(BusdataError, match=r"holds no image\. SR1 is a structured report"):
        own(write_report(tmp_path / "SR1").parent)


def test_every_real_file_is_accounted_for(real_data, own):
    root = real_data / "formats"
    reading = own(root)
    masks = {mask for record in reading.records.values() for mask in record.masks}
    rest = set(Tree.scan(root).files) - masks - reading.records.keys() - {path for _, path in reading.checks}
    assert {name for name in rest if "LICENSES" not in name} == {"expected.json", "nrrd/BallBinary30x30x30.raw"}
    assert reading.records["slicer/CTChest4.nrrd"].masks == tuple(sorted(name for name in masks if "slicer" in name))
    slices = [record for record in reading.records.values() if record.series]
    assert [record.frame_index for record in slices] == [0, 162, 163, 164, 4, 3, 2, 1, 0]
    assert (len(masks), len(slices[0].masks), len(slices[0].stack)) == (5, 3, 4)
    assert ("orphan", "dicom_seg/liver.dcm") in reading.checks
