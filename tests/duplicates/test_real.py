"""The accuracy that the docs state, on the public data."""

import numpy as np
import pytest

import busdata
from benchmarks import accuracy
from busdata.phantoms.edits import REPUBLISHING
from tests.scenes import linked


def test_busi_against_the_radiologists(real_data):
    figures = accuracy.busi(real_data)["default"]
    assert figures["listed"] == 96 and figures["missed"] == 0 and figures["unlisted"] == 0


def test_liver_fans(real_data):
    figures = accuracy.liver(real_data)["default"]
    assert figures["same-view linked of 15"] >= 12 and figures["different linked of 16"] == 0


def test_three_edits(real_data):
    rng, originals = np.random.default_rng(5), sorted(real_data.glob("lesions-256/poland/images/*.png"))
    recipes = [list(rng.choice(list(REPUBLISHING), 3, replace=False)) for _ in originals]
    figures = accuracy.edited(originals, recipes, rng)["default"]
    assert figures["found"] >= 0.95 * 256 and figures["false pairs"] == 0


def test_each_file_of_the_repack_is_found_alone(real_data):
    assert accuracy.repack(real_data)["default"] == {"copies": 222, "found": 222, "false pairs": 0}


def test_augmented_scans_are_found(real_data):
    originals = sorted(real_data.glob("lesions-256/poland/images/*.png"))
    kinds = ["turn", "turn-mirrored", "elastic", "clahe sharpen", "invert", "colour-map", "noise", "shift-and-shear"]
    recipes = [kind.split() for kind in kinds] * (len(originals) // len(kinds))
    figures = accuracy.edited(originals, recipes, np.random.default_rng(5))["default"]
    assert figures["found"] >= 0.98 * 256 and figures["false pairs"] == 0


@pytest.mark.parametrize("recipe", ["noise", "squash clahe sharpen"])
def test_noisy_and_sharpened_fans_are_found(real_data, recipe):
    fans = sorted(real_data.glob("lus/*/image/*.jpg"))
    figures = accuracy.edited(fans, [recipe.split()] * len(fans), np.random.default_rng(5))["default"]
    assert figures["found"] >= len(fans) - 1


def test_lesions_cropped_to_a_tenth_are_found(real_data):
    figures = accuracy.lesion_crops(sorted(real_data.glob("lesions-256/poland/images/*.png")), 0.1)["default"]
    assert figures["found"] >= 0.8 * figures["copies"] and figures["false pairs"] == 0


@pytest.mark.parametrize("cut_out", [False, True])
def test_no_two_patients_are_linked(real_data, cut_out):
    assert accuracy.patients(real_data, cut_out)["default"] == {"patients": 291, "pairs across patients": 0}


def test_copies_under_doppler_and_elastography_are_found(real_data, workspace):
    pairs = linked(busdata.audit(real_data / "cases/doppler-elasto/d", manifests=workspace))
    assert pairs == {(f"test/img_01{number}.jpg", f"train/img_00{number}.jpg") for number in range(4)}


def test_clips_of_one_view_are_linked_and_no_others(real_data, workspace):
    pairs = {(a, b) for a, b in linked(busdata.audit(real_data / "videos", manifests=workspace)) if a != b}
    ends = {frozenset(name.rpartition("_")[2] for name in pair) for pair in pairs}
    assert set().union(*ends) == {"v3.mov", "v4.mov", "vid1.avi", "vid2.avi", "vid3.avi"}
    assert all(len({name[-3:] for name in pair}) == 1 for pair in ends)


def test_mmotu_copies(real_data, workspace):
    pairs = linked(busdata.audit(real_data / "mmotu", manifests=workspace))
    numbers = {tuple(sorted(int(path.split("/")[-1][:-4]) for path in pair)) for pair in pairs}
    one_view = {(192, 194), (192, 195), (192, 446), (194, 195), (194, 446), (195, 446)}
    assert numbers == one_view | {(357, 358), (716, 718), (1290, 1291)}


def test_one_picture_in_two_encodings_is_identical(real_data, workspace):
    pairs = busdata.audit(real_data / "formats", manifests=workspace).pairs
    identical = {
        (a.split("/")[-1], b.split("/")[-1]) for a, b in pairs[pairs["kind"] == "identical"][["a", "b"]].to_numpy()
    }
    assert identical >= {
        ("OBXXXX1A.dcm", "OBXXXX1A_expb.dcm"),
        ("emri_small.dcm#3", "emri_small_jpeg_ls_lossless.dcm#3"),
        ("NwirePhantomFreehand.igs.mha#40", "NwirePhantomFreehand.igs.nrrd#40"),
        ("BallBinary30x30x30_bz2.nrrd#2", "BallBinary30x30x30_gz.nrrd#2"),
    }


def test_originals_are_linked_to_their_squashed_copies(real_data, workspace):
    pairs = busdata.audit([real_data / "breast", real_data / "lesions-256/poland"], manifests=workspace).pairs
    assert len(pairs) == 16 and (pairs["a"].str[-11:] == pairs["b"].str[-11:]).all()
    assert (pairs["kind"] == "copy").all()
