import numpy as np
import pytest
from numpy.random import default_rng

from busdata.phantoms.edits import EDITS, apply_edits
from busdata.phantoms.tissue import draw_phantom

IMAGE = draw_phantom("benign", (200, 300), seed=1).image


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_is_seeded_and_changes_only_its_copy(name):
    original = IMAGE.copy()
    edited = EDITS[name](original, default_rng(3))
    assert np.array_equal(original, IMAGE)
    assert not np.array_equal(edited, IMAGE)
    assert np.array_equal(edited, EDITS[name](IMAGE, default_rng(3)))
    assert edited.dtype == (np.uint16 if name == "16-bit" else np.uint8)


def test_crops_keep_three_fifths_in_many_shapes():
    crops = [EDITS["crop"](IMAGE, default_rng(seed)) for seed in range(20)]
    assert [crop.size / IMAGE.size for crop in crops] == pytest.approx([0.6] * 20, abs=0.01)
    assert len({crop.shape for crop in crops}) > 15


def test_gamma_always_shows():
    middle = np.full((1, 1), 128, np.uint8)
    greys = [int(EDITS["gamma"](middle, default_rng(seed))[0, 0]) for seed in range(50)]
    assert min(greys) < 100 < 155 < max(greys)
    assert all(abs(grey - 128) >= 18 for grey in greys)


def test_scans_of_one_size_share_a_console_that_is_not_black():
    black, white = (EDITS["scanner-frame"](np.full_like(IMAGE, grey), default_rng(grey)) for grey in (0, 255))
    console = black == white
    assert (~console).sum() == IMAGE.size
    assert np.median(black[console]) > 30


def test_edits_go_in_order_with_16_bit_last():
    assert apply_edits(IMAGE, ["crop", "squash"], default_rng(0)).shape == (256, 256)
    edited = apply_edits(IMAGE, ["16-bit", "squash", "jpeg", "crop"], default_rng(0))
    assert edited.dtype == np.uint16
    assert edited.max() > 255
    assert edited.size / 256**2 == pytest.approx(0.6, abs=0.01)
