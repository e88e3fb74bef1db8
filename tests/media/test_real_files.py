"""The test files of other libraries, against what those libraries decode."""

import hashlib
import json

import cv2
import numpy as np
import pytest
from pydicom import dcmread
from pydicom.pixels import apply_color_lut

from busdata.media.dicom import stored_frames
from busdata.media.dicom_header import read_header
from busdata.media.dicom_tags import read_tags
from busdata.media.formats import open_masks, open_volume
from busdata.media.nrrd import open_nrrd
from busdata.media.pixels import Unreadable, to_8_bits
from tests.media.folders import Folder, frames, spacing

NO_IMAGE = {"NoMeta": "without pixels", "DICOMDIR": "a DICOMDIR", "seg": "a segmentation", "nifti2": "several volumes"}
SPACINGS = {
    "JPGLossless": (0.254767, 0.254767, None),
    "OBXXXX1A": (0.262288, 0.262288, None),
    "examples_palette": (0.262288, 0.262288, None),
    "ALOKA": (0.382653, 0.382653, None),
    "Reconstructed": (0.5, 0.5, 0.5),
    "emri_small": (None, None, 1.2),
    "anatomical": (2, 2, 2),
    "standard": (3, 1, 2),
    "test2d": (2, 1.0458, None),
    "simple4d": (1.5, 1.5, None),
    "CTChest4": (3.04688, 3.04688, 10),
}


@pytest.fixture(scope="module")
def folder(real_data):
    return Folder(real_data / "formats")


@pytest.fixture(scope="module")
def expected(folder):
    return json.loads((folder.root / "expected.json").read_text())


def lookup(table, name, default=None):
    return next((value for words, value in table.items() if words in name), default)


def stored(folder, name):
    if name.endswith(".dcm"):
        with folder.open(name) as file:
            return np.array(list(stored_frames(*read_tags(file))))
    return np.array(list((open_nrrd(folder, name).stack if "nrrd" in name else open_volume(folder, name)).read()))


def test_every_file(folder, expected, capfd):
    for name, facts in expected.items():
        path, array = folder.root / name, facts.get("pixel_array") or facts.get("array")
        if array and "nifti2" not in name:
            pixels = stored(folder, name)
            assert hashlib.sha256(pixels.tobytes()).hexdigest()[:16] == array["sha256_16"], name
        if reason := lookup(NO_IMAGE, name):
            with pytest.raises(Unreadable, match=reason):
                frames(path)
            continue
        found = frames(path)
        if "after_palette" in facts:
            pixels = apply_color_lut(pixels, dcmread(str(path).replace("_expb", ""))) >> 8
        if facts.get("photometric") == "MONOCHROME1":
            pixels = 1023 - pixels
        grey = pixels @ [0.299, 0.587, 0.114] if pixels.ndim == 4 else to_8_bits(pixels)
        assert found.shape == grey.shape and np.abs(found - grey.astype(float)).max() < 0.51, name
        assert spacing(path) == lookup(SPACINGS, name, (None, None, None)), name
    assert not capfd.readouterr().err


@pytest.mark.parametrize(
    "names",
    [
        ("dicom_us/OBXXXX1A.dcm", "dicom_us/OBXXXX1A_expb.dcm", "dicom_us/OBXXXX1A_rle_2frame.dcm"),
        ("dicom_other/emri_small.dcm", "dicom_other/emri_small_jpeg_ls_lossless.dcm"),
        ("nifti/BallBinary30x30x30.nii.gz", "nrrd/BallBinary30x30x30.nhdr", "nrrd/BallBinary30x30x30_bz2.nrrd"),
        ("mha/NwirePhantomFreehand.igs.mha", "nrrd/NwirePhantomFreehand.igs.nrrd"),
    ],
)
def test_one_picture_in_several_forms(folder, names):
    first, *others = (frames(folder.root / name) for name in names)
    assert all(np.array_equal(other[: len(first)], first) for other in others)


def test_the_files_of_a_dicomdir(folder):
    names = [name for name in folder.files if name.startswith("dicomdir/") and "DICOMDIR" not in name]
    assert [frames(folder.root / name).shape for name in names] == [(1, 16, 16)] * 31
    assert {read_header(folder, name).patient_id for name in names} == {"77654033", "98890234"}


@pytest.mark.parametrize("name", ["slicer/Segmentation.seg.nrrd", "slicer/SegmentationOverlapping.seg.nrrd"])
def test_slicer_segments(folder, expected, name):
    for segment, _, _, voxels in expected[name]["segments"]:
        assert sum(map(cv2.countNonZero, open_masks(folder, name, ["slicer/CTChest4.nrrd"], segment=segment))) == voxels


def test_dicom_segmentations(folder):
    slices = [name for name in folder.files if "77654033/CT2/" in name]

    def counts(kind, **choice):
        return [int(mask.sum()) for mask in open_masks(folder, f"dicom_seg/seg_image_ct_{kind}.dcm", slices, **choice)]

    assert counts("binary") == counts("true_fractional")
    assert counts("binary")[0] == 0 and sum(counts("binary")) == 638
    assert sum(counts("binary_overlap", segment="1")) + sum(counts("binary_overlap", segment="second segment")) == 80
