import numpy as np
import pytest

from busdata.phantoms.files import write_dicom, write_dicom_seg, write_dicom_series

VOXELS = np.ones((3, 4, 8), np.uint8)


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("imagesTr/c1_0000.nii.gz", "labelsTr/c1.nii.gz"),
        ("DATA/DATA_001.nrrd", "MASK/MASK_001.nrrd"),
        ("volume-1.nii", "segmentation-1.nii"),
        ("P1.nrrd", "P1.seg.nrrd"),
        ("P1.mha", "P1-label.nrrd"),
        ("P1.nii.gz", "P1_tumor.nii.gz"),
        ("P1.avi", "P1_mask.nii.gz"),
        ("P1.dcm", "masks/P1.png"),
        *(("P1/LAP.nrrd", f"P1/{name}") for name in ("mask.nrrd", "label.nii.gz", "tumor.mha", "masks/P1.nrrd")),
        ("P1/LAP.nrrd", "P1/Segmentation_1.seg.nrrd"),
    ],
)
def test_a_mask_finds_its_volume(lay_out, own, image, mask):
    reading = own(lay_out(image, mask, "P2/other.nrrd"))
    assert dict(reading.values("path", "masks")) == {image: (mask,), "P2/other.nrrd": ()}
    assert {check for check, _ in reading.checks} <= {"unfit-path"}


@pytest.mark.parametrize(
    "names",
    [
        ("LAP.nrrd", "RAP_mask.nrrd"),
        ("LAP.nrrd", "Segmentation_RAP.seg.nrrd"),
        ("LAP.nrrd", "RAP.nrrd", "Segmentation.seg.nrrd"),
        ("LAP.nrrd", "RAP.nrrd", "label.nii.gz"),
        ("LAP.nrrd", "RAP.nrrd", "tumor.nii.gz"),
        ("image_1.nrrd", "mask_2.nrrd"),
    ],
)
def test_a_mask_that_may_be_another_volume_s_is_left_out(lay_out, own, names):
    reading = own(lay_out(*names))
    assert (reading.values("masks"), reading.checks) == ([()] * (len(names) - 1), [("orphan", names[-1])])


@pytest.mark.parametrize("mask", ["masks/c1.nrrd", "images/c1_mask.nii.gz", "images/c1/mask.nrrd"])
def test_a_mask_volume_spans_a_folder_of_slices(lay_out, own, mask):
    slices = ("images/c1/9.png", "images/c1/10.png")
    reading = own(lay_out(*slices, "images/c2/1.png", "images/c2/2.png", mask), "abus")
    assert reading.values("masks", "stack") == [((mask,), slices)] * 2 + [((), ())] * 2


def test_a_dicom_segmentation_goes_by_its_references(tmp_path, own):
    slices = write_dicom_series(tmp_path / "a", VOXELS)
    loop, gone = write_dicom(tmp_path / "b", VOXELS), write_dicom(tmp_path / "c", VOXELS)
    write_dicom_seg(tmp_path / "1", {"mass": VOXELS[1:]}, slices[1:])
    write_dicom_seg(tmp_path / "2", {"mass": VOXELS}, [loop])
    write_dicom_seg(tmp_path / "3", {"mass": VOXELS}, [gone])
    gone.unlink()
    reading = own(tmp_path)
    stack = tuple(f"a/{path.name}" for path in slices)
    assert reading.values("masks", "stack") == [(("1",), stack)] * 3 + [(("2",), ())]
    assert reading.checks == [("orphan", "3")]


@pytest.mark.parametrize("folder", ["masks/clip", "clip_masks"])
def test_the_mask_frames_of_a_video_are_no_images(lay_out, own, folder):
    reading = own(lay_out("clip.mp4", f"{folder}/0.png", f"{folder}/1.png"), lesion_free=True)
    assert (reading.values("path", "shapes"), reading.checks) == ([("clip.mp4", None)], [("annotation", "clip.mp4")])


@pytest.mark.parametrize("names", [("P1.nrrd", "other.nrrd"), ("P1.nrrd", "P2.nrrd", "other.nrrd")])
def test_a_volume_called_other_is_an_image(lay_out, own, names):
    reading = own(lay_out(*names))
    assert dict(reading.values("path", "masks")) == dict.fromkeys(names, ())
