import itertools

import nibabel
import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset, dcmread

from busdata.media.pixels import Misfit, Unreadable
from busdata.phantoms import files
from tests.media.folders import LESION, NIPPLE, VOLUME, frames, masks

AFFINE = np.diag([-0.2, -0.1, 0.5, 1])
IMAGES = {
    "nrrd": lambda folder: [files.write_nrrd(folder / "a.nrrd", VOLUME)],
    "nifti": lambda folder: [files.write_nifti(folder / "a.nii", VOLUME)],
    "metaimage": lambda folder: [files.write_metaimage(folder / "a.mha", VOLUME)],
    "slices": lambda folder: files.write_dicom_series(folder / "a", VOLUME),
    "cine": lambda folder: [files.write_dicom(folder / "a.dcm", VOLUME, files.SPACING)],
    "video": lambda folder: [files.write_video(folder / "a.avi", VOLUME)],
}
ORIENTED = ["nrrd", "nifti", "metaimage", "slices"]


@pytest.mark.parametrize("image", IMAGES)
def test_every_kind_of_mask_fits_every_kind_of_image(tmp_path, image):
    images = IMAGES[image](tmp_path)
    for path in (
        files.write_nrrd(tmp_path / "m.nrrd", LESION * 255),
        files.write_nifti(tmp_path / "m.nii.gz", (LESION * 0.8 + NIPPLE * 0.1).astype(np.float32)),
        files.write_metaimage(tmp_path / "m.mhd", LESION.astype(np.int16)),
        files.write_dicom(tmp_path / "m.dcm", LESION),
        files.write_seg_nrrd(tmp_path / "m.seg.nrrd", {"Läsion": LESION}, crop=True),
    ):
        found = masks(path, *images)
        assert found.dtype == np.uint8 and np.array_equal(found, LESION), path.name
    assert np.array_equal(masks(files.write_nrrd(tmp_path / "e.nrrd", LESION * 0), *images), LESION * 0)


@pytest.mark.parametrize("image", ["nrrd", "slices"])
def test_all_48_orientations_are_undone(tmp_path, image):
    images, mask = IMAGES[image](tmp_path), nibabel.Nifti1Image(LESION.T, AFFINE)
    for order, signs in itertools.product(itertools.permutations(range(3)), itertools.product([1, -1], repeat=3)):
        mask.as_reoriented(np.column_stack([order, signs])).to_filename(tmp_path / "m.nii")
        assert np.array_equal(masks(tmp_path / "m.nii", *images), LESION), (order, signs)


@pytest.mark.parametrize("image", ORIENTED)
@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"space origin": "(0,0,0.5)"}, r"from \(0, 0, 0.5\).* from \(0, 0, 0\)"),
        ({"space origin": "(0.1,0,0)"}, r"from \(0.1, 0, 0\)"),
        ({"space directions": "(0.21,0,0) (0,0.1,0) (0,0,0.5)"}, r"\(0.21, 0, 0\).*\(0.2, 0, 0\)"),
        ({"space directions": "(0.2,0,0) (0,0.1,0) (0,0,0.25)"}, r"0.25\).*0.5\)"),
        ({"space": "right-anterior-superior"}, r"\(-0.2, 0, 0\)"),
    ],
)
def test_a_mask_that_lies_elsewhere_is_refused_with_both_grids(tmp_path, image, fields, words):
    with pytest.raises(Misfit, match=words):
        masks(files.write_nrrd(tmp_path / "m.nrrd", LESION, fields=fields), *IMAGES[image](tmp_path))


@pytest.mark.parametrize("image", IMAGES)
def test_a_mask_of_another_size_is_refused(tmp_path, image):
    with pytest.raises(Misfit, match=r"26×18×4.*26×18×5"):
        masks(files.write_nrrd(tmp_path / "m.nrrd", LESION[:4]), *IMAGES[image](tmp_path))


def test_a_mask_saved_without_geometry_is_matched_by_index(tmp_path):
    nibabel.Nifti1Image(LESION.T, np.eye(4)).to_filename(tmp_path / "m.nii")
    assert np.array_equal(masks(tmp_path / "m.nii", *IMAGES["nrrd"](tmp_path)), LESION)


def test_a_missing_slice_shifts_no_mask(tmp_path):
    slices, moved = IMAGES["slices"](tmp_path), np.roll(LESION, 1, 0)
    for path in (
        files.write_nrrd(tmp_path / "m.nrrd", moved),
        files.write_dicom_seg(tmp_path / "m", {"a": moved}, slices),
    ):
        assert np.array_equal(masks(path, slices[0], *slices[2:]), moved[[0, 2, 3, 4]])
        with pytest.raises(Misfit, match="marks"):
            masks(path, *slices[:2], *slices[3:])


def test_masks_follow_the_axes_of_their_image(tmp_path):
    image, mask = files.write_nrrd(tmp_path / "a.nrrd", VOLUME.T), files.write_nrrd(tmp_path / "m.nrrd", LESION.T)
    assert np.array_equal(masks(mask, image, axes="sweep,depth,lateral"), LESION)


def test_an_image_is_no_mask_and_a_segmentation_no_image(tmp_path):
    [image] = IMAGES["cine"](tmp_path)
    with pytest.raises(Unreadable, match="grey levels of a picture"):
        masks(image, image)
    with pytest.raises(Unreadable, match="it is a segmentation"):
        frames(files.write_dicom_seg(tmp_path / "m", {"lesion": LESION}, [image]))


@pytest.mark.parametrize("image", ["slices", "cine"])
@pytest.mark.parametrize("other", [NIPPLE, NIPPLE | LESION], ids=["apart", "overlapping"])
def test_a_segment_is_chosen_by_name_or_number(tmp_path, image, other):
    images, segments = IMAGES[image](tmp_path), {"Nipple": other, "Läsion": LESION}
    for path in (
        files.write_seg_nrrd(tmp_path / "m.seg.nrrd", segments, crop=True),
        files.write_dicom_seg(tmp_path / "m", segments, images, SpecificCharacterSet="ISO_IR 192"),
    ):
        for choice, expected in {"läsion": LESION, "2": LESION, "1": other, "nipple, 2": other | LESION}.items():
            assert np.array_equal(masks(path, *images, segment=choice), expected)
        for choice in (None, "cyst"):
            with pytest.raises(Unreadable, match=r"1 \(Nipple\), 2 \(Läsion\)"):
                masks(path, *images, segment=choice)


def test_a_label_is_chosen_by_its_value(tmp_path):
    images, path = IMAGES["nrrd"](tmp_path), files.write_nrrd(tmp_path / "m.nrrd", NIPPLE + 2 * LESION)
    assert np.array_equal(masks(path, *images), NIPPLE | LESION)
    assert np.array_equal(masks(path, *images, segment="2"), LESION)
    with pytest.raises(Unreadable, match="no label 3"):
        masks(path, *images, segment="3")


def test_a_segmentation_of_another_image_is_refused(tmp_path):
    path = files.write_dicom_seg(tmp_path / "m", {"lesion": LESION}, IMAGES["cine"](tmp_path))
    with pytest.raises(Misfit, match="drawn on another image"):
        masks(path, files.write_dicom(tmp_path / "b.dcm", VOLUME))
    with pytest.raises(Misfit, match="only 26×18×2"):
        masks(
            files.write_seg_nrrd(tmp_path / "m.seg.nrrd", {"a": LESION}, crop=True),
            files.write_dicom(tmp_path / "c", VOLUME[:2]),
        )


@pytest.mark.parametrize("image", ["nrrd", "slices"])
def test_a_dicom_segmentation_stored_upside_down_is_placed_by_position(tmp_path, image):
    path = files.write_dicom_seg(tmp_path / "m", {"lesion": LESION[:, ::-1]}, IMAGES["slices"](tmp_path))
    seg = dcmread(path)
    seg.ImageOrientationPatient, seg.PixelSpacing = [1, 0, 0, 0, -1, 0], [0.1, 0.2]
    for groups, height in zip(seg.PerFrameFunctionalGroupsSequence, (1.0, 0.5), strict=True):
        groups.PlanePositionSequence = [Dataset()]
        groups.PlanePositionSequence[0].ImagePositionPatient = [0, 1.7, height]
    seg.save_as(path)
    assert np.array_equal(masks(path, *IMAGES[image](tmp_path)), LESION)


def test_a_name_picks_nothing_among_bare_values(tmp_path):
    images, labels = IMAGES["nrrd"](tmp_path), LESION + 2 * NIPPLE
    Image.fromarray(labels[2]).save(tmp_path / "m.png")
    labels[2] = 0
    for path in (files.write_nrrd(tmp_path / "m.nrrd", labels), tmp_path / "m.png"):
        with pytest.raises(Unreadable, match="several segments: 1, 2"):
            masks(path, *images, segment="lesion")
    assert np.array_equal(masks(files.write_nrrd(tmp_path / "n.nrrd", LESION), *images, segment="lesion"), LESION)


def test_a_missing_slice_is_named_as_the_cause(tmp_path):
    slices = IMAGES["slices"](tmp_path)
    with pytest.raises(Misfit, match=f"missing after a/{slices[1].name}"):
        masks(files.write_dicom(tmp_path / "m.dcm", LESION), *slices[:2], *slices[3:])
