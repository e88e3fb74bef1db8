import shutil

import numpy as np
import pytest

from busdata.phantoms.files import write_dicom, write_dicom_series

VOXELS = np.zeros((5, 4, 6), np.uint8)


def numbered(*folders, name="{:03}.png", numbers=range(10)):
    return [f"{folder}/{name.format(number)}" for folder in folders for number in numbers]


def test_slices_go_by_position_and_a_missing_one_leaves_a_gap(tmp_path, own):
    paths = write_dicom_series(tmp_path, VOXELS, InstanceNumber=1)
    paths[0].rename(tmp_path / "last")
    paths[2].unlink()
    reading = own(tmp_path)
    assert reading.values("frame_index") == [1, 3, 4, 0]
    ((series, spacing),) = set(reading.values("series", "spacing"))
    assert (series[:5], spacing) == ("2.25.", (None, None, 0.5))


def test_a_series_exported_twice_is_two_series(tmp_path, own):
    write_dicom_series(tmp_path / "a", VOXELS)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    reading = own(tmp_path)
    assert (reading.values("frame_index"), len(set(reading.values("series")))) == ([0, 1, 2, 3, 4] * 2, 2)


@pytest.mark.parametrize(
    "place", [{}, {"ImagePositionPatient": [0, 0, 0], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}]
)
def test_stills_of_one_dicom_series_are_slices_only_for_abus(tmp_path, own, place):
    for name, number in (("a", 4), ("b", 1), ("c", 2)):
        tags = {"SeriesInstanceUID": "1.2", "StudyInstanceUID": "1.3", "PatientID": "9", "InstanceNumber": number}
        write_dicom(tmp_path / name, VOXELS[0], **tags | place)
    assert own(tmp_path).values("series", "study", "patient") == [(None, "1.3", "9")] * 3
    assert own(tmp_path, "abus").values("series", "frame_index") == [("1.2", 3), ("1.2", 0), ("1.2", 1)]


@pytest.mark.parametrize(
    "folders",
    [
        ("case1", "case2"),
        ("benign/P01/images", "malignant/P02/images"),
        ("P1/LAP", "P2/RAP"),
    ],
)
def test_case_folders_of_numbered_pictures_are_series(lay_out, own, folders):
    reading = own(lay_out(*numbered(*folders, name="{}.png", numbers=[*range(1, 10), 11])))
    assert set(reading.values("series")) == set(folders)
    assert reading.records[f"{folders[0]}/11.png"].frame_index == 10


def test_numbered_folders_are_series_once_they_are_known_to_be_no_shards(lay_out, own):
    root = lay_out(*numbered("train/007", "test/008"))
    assert own(root).rule.doubts and set(own(root).values("series")) == {None}
    assert set(own(root, patterns=()).values("series")) == {None}
    for pattern in ("{patient}/{}", "{series}/{}"):
        assert set(own(root, patterns=(pattern,)).values("series")) == {"train/007", "test/008"}


@pytest.mark.parametrize(
    "names",
    [
        *(numbered(*pair.split()) for pair in ("benign malignant", "train test", "0 1", "fold1 fold2", "cyst solid")),
        *(numbered(*pair.split()) for pair in ("center_1 center_2", "2021 2022", "0_benign 1_malignant", "set1 set2")),
        numbered("images"),
        numbered("case1"),
        numbered("BIRADS 3", "BIRADS 4a"),
        numbered("benign", "frames", name="frame_{}.png"),
        numbered("P01", "P02", numbers=range(4)),
        numbered("P01", "P02", numbers=range(0, 90, 9)),
    ],
)
def test_other_folders_hold_stills(lay_out, own, names):
    assert set(own(lay_out(*names)).values("series", "frame_index")) == {(None, None)}


def test_names_may_say_that_a_few_pictures_are_frames(lay_out, own):
    assert own(lay_out(*numbered("P01", name="frame_{}.png", numbers=range(2)))).values("series") == ["P01"] * 2


def test_a_table_may_tell_numbered_pictures_apart(lay_out, own):
    texts = {"t.csv": "image,label\nP01/000.png,B\nP01/001.png,M\n"}
    assert set(own(lay_out(*numbered("P01", "P02"), texts=texts)).values("series")) == {None, "P02"}


def test_abus_takes_every_folder_and_keeps_views_apart(lay_out, own):
    names = [
        "anna/a.png",
        "anna/b.png",
        *numbered("bea", name="LAP_{}.png", numbers=(1, 2)),
        "bea/RAP_1.png",
        "bea/RAP_2.png",
    ]
    reading = own(lay_out(*names), "abus")
    assert reading.values("frame_index", "side") == [(at, side) for side in (None, "left", "right") for at in (0, 1)]
    assert len(set(reading.values("series"))) == 3


@pytest.mark.parametrize("header", ["path", "video"])
def test_a_row_may_name_a_folder_of_frames(lay_out, own, header):
    texts = {"t.csv": f"{header},patient,label\nclip1,A,B\nclip2,A,M\n"}
    reading = own(lay_out(*numbered("clip1", "clip2"), texts=texts))
    assert set(reading.values("series", "patient", "label")) == {("clip1", "A", "benign"), ("clip2", "A", "malignant")}
    assert reading.findings == []
