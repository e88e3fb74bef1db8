import pytest

from busdata.kinds import kind_of, stem
from busdata.phantoms.files import write_dicom
from tests.media.folders import VOLUME, Folder


@pytest.mark.parametrize(
    ("name", "kind", "bare"),
    [
        ("a/b.1.PNG", "picture", "b.1"),
        ("b.nii.gz", "volume", "b"),
        ("b.Seg.nrrd", "volume", "b"),
        ("b.mp4", "video", "b"),
        ("b.dcm", "dicom", "b"),
        ("b.csv", None, "b"),
        ("1.2.840.77", None, "1.2.840.77"),
    ],
)
def test_names(tmp_path, name, kind, bare):
    assert (kind_of(Folder(tmp_path), name), stem(name)) == (kind, bare)


def test_dicom_is_known_by_its_first_bytes(tmp_path):
    whole = write_dicom(tmp_path / "1.2.840.77", VOLUME).read_bytes()
    (tmp_path / "BARE").write_bytes(whole[132:])
    (tmp_path / "README").write_text("DICM " * 50)
    folder = Folder(tmp_path)
    assert [kind_of(folder, name) for name in folder.files] == ["dicom", "dicom", None]
