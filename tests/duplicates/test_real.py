"""The accuracy that the docs state, on the public data."""

import numpy as np

import busdata
from benchmarks import accuracy
from busdata.phantoms.edits import EDITS
from tests.scenes import linked


def test_busi_against_the_radiologists(real_data):
    figures = accuracy.busi(real_data)["default"]
    assert figures["listed"] == 96 and figures["missed"] == 0 and figures["unlisted"] <= 2


def test_liver_fans(real_data):
    figures = accuracy.liver(real_data)["default"]
    assert figures["same-view linked of 15"] >= 12 and figures["different linked of 16"] == 0


def test_three_edits(real_data):
    rng, originals = np.random.default_rng(5), sorted(real_data.glob("lesions-256/poland/images/*.png"))
    recipes = [list(rng.choice(list(EDITS), 3, replace=False)) for _ in originals]
    figures = accuracy.edited(originals, recipes, rng)["default"]
    assert figures["found"] >= 0.95 * 256 and figures["false pairs"] == 0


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
