import numpy as np
import pytest

from busdata.phantoms.files import write_dicom, write_dicom_seg, write_dicom_series
from busdata.sources.folder.masks import pair_masks

VOXELS = np.ones((3, 4, 8), np.uint8)
IMAGES_AND_MASKS = [
    ("images/{}.png", "masks/{}.png"),
    ("img/{}.bmp", "gt/{}_anno.bmp"),
    ("imagesTr/c_{}_0000.png", "labelsTr/c_{}.png"),
    ("IMAGESTR/c_{}_0000.png", "LABELSTR/c_{}.png"),
    ("train_images/{}.jpg", "train_masks/{}.png"),
    ("trainval-image/{}.jpg", "trainval-mask/{}.jpg"),
    ("benign/{}.png", "benign_masks/{}.png"),
    ("benign/{}.png", "benign/masks/{}.png"),
    ("benign/{}.png", "masks/benign/{}.png"),
    ("benign/{}.png", "masks/{}.png"),
    ("{}.png", "masks/{}.tif"),
    ("{}.png", "segmentation/{}.png"),
    ("images/{}.JPG", "annotations/{}.PNG"),
    ("images/{}.JPG", "annotations/{}_binary_binary.PNG"),
    ("Original/{}.png", "Ground Truth/{}.png"),
    ("images/{}.png", "GroundTruth/{}.png"),
    ("images/{}.png", "mask_images/{}.png"),
    ("images/{}.png", "masks_png/{}.png"),
    ("images/{}.png", "tumor_masks/{}.png"),
    ("ultrasound/{}.png", "labels/{}.png"),
    ("frames/img/{}.png", "masks/img/{}.png"),
    ("images/image_{}.png", "masks/mask_{}.png"),
    ("Images/bus_{}-l.png", "Masks/mask_{}-l.png"),
    ("p{}/image.png", "p{}/mask.png"),
    ("{} Benign Image.bmp", "{} Benign Mask.tif"),
    ("images_and_masks/{}.png", "images_and_masks/{}_tumor.png"),
    ("Dataset_with_GT/{}.png", "Dataset_with_GT/{}_mask.png"),
    ("Dataset_GT/{}.png", "Dataset_GT/{}_mask.png"),
    ("segmentation/images/{}.png", "segmentation/labels/{}.png"),
    ("segmentation/{}.png", "segmentation/{}_mask.png"),
    ("segmentation/us{}.png", "segmentation/masks/us{}.png"),
    ("images/{}_lesion.png", "masks/{}_lesion.png"),
    ("{}_lesion.png", "{}_lesion_mask.png"),
    ("caf\u00e9 <script>{}.png", "cafe\u0301 <script>{}_MASK.png"),
    *[("x{}.png", f"x{{}}{end}.png") for end in ("_mask_1", "-gt", "_seg", "_anno", "_other1", "Mask", "_label")],
    *[("x{}.png", f"{start}x{{}}.png") for start in ("mask_", "gt-", "seg_")],
]


@pytest.mark.parametrize(("image", "mask"), IMAGES_AND_MASKS)
def test_each_mask_finds_its_image(image, mask):
    expected = {image.format(n): [mask.format(n)] for n in (1, 2, 11)}
    pairing = pair_masks(sorted([*expected, *(masks[0] for masks in expected.values())]))
    assert (pairing.masks, pairing.orphans) == (expected, [])


@pytest.mark.parametrize(
    "names",
    [
        ["tumor/1.png", "normal/1.png", "1.png"],
        ["x_lesion.png", "y_tumor.png", "z.png"],
        ["tumor_1.png", "1.png"],
        ["GT_01.png", "AB_01.png"],
        ["labels/benign/1.png", "labels/malignant/1.png"],
        ["segmentation/1.png", "classification/2.png"],
        ["with_masks/1.png", "without_masks/1.png", "1_no_mask.png", "1.png"],
        ["damask.png", "da.png", "segment_4.png"],
    ],
)
def test_images_that_sound_like_masks_stay_images(names):
    pairing = pair_masks(names)
    assert (pairing.masks, pairing.orphans) == ({name: [] for name in names}, [])


@pytest.mark.parametrize(
    ("images", "orphan"),
    [
        (["1.png"], "2_mask.png"),
        (["images/1.png"], "labels/2.png"),
        (["images/benign/1.png"], "masks/malignant/1.png"),
        (["test_images/1.png"], "train_masks/1.png"),
        (["test/images/1.png"], "train/masks/1.png"),
        (["images/p1/1.png"], "masks/p2/1.png"),
        (["benign/1.png", "malignant/1.png"], "masks/1.png"),
        (["images/007.png"], "masks/7.png"),
    ],
)
def test_a_mask_never_goes_to_another_image(images, orphan):
    pairing = pair_masks([*images, orphan])
    assert (pairing.masks, pairing.orphans) == ({image: [] for image in images}, [orphan])


def test_a_numbered_mask_is_not_the_mask_of_a_numbered_image():
    pairing = pair_masks(["a.png", "a_1.png", "a_1_mask.png", "a_mask.png", "a_mask_1.png"])
    assert pairing.masks == {"a.png": ["a_mask.png", "a_mask_1.png"], "a_1.png": ["a_1_mask.png"]}


def test_a_suffix_that_marks_the_other_masks_marks_an_orphan():
    pairing = pair_masks([f"{n}{end}.png" for n in range(4) for end in ("", "_tumor")] + ["9_tumor.png"])
    assert (len(pairing.masks), pairing.orphans) == (4, ["9_tumor.png"])


def test_a_close_up_is_not_added_to_the_mask():
    assert pair_masks(["1.png", "1_lesion.png", "1_mask.png"]).masks == {"1.png": ["1_mask.png"], "1_lesion.png": []}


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
