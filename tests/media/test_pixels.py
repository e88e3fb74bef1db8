import numpy as np
import pytest

from busdata.media.pixels import Scale, Unreadable, require_sane_size, to_8_bits, to_mask


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.array([0, 7, 200], np.int32), [0, 7, 200]),
        (np.array([0, 7, 200], np.float32), [0, 7, 200]),
        (np.array([0, 16, 4095], np.uint16), [0, 1, 255]),
        (np.array([-100, -80, 0], np.int16), [0, 51, 255]),
        (np.array([np.nan, 0.2, 1, np.inf]), [0, 51, 255, 0]),
        (np.array([0.5, 0.5]), [0, 0]),
    ],
)
def test_deep_values_are_scaled_to_eight_bits(values, expected):
    assert to_8_bits(values).tolist() == expected


def test_one_scale_keeps_a_dark_frame_dark():
    dark, bright = np.array([160], np.uint16), np.array([4000], np.uint16)
    assert Scale.of([dark, bright]).apply(dark).tolist() == [10]


def test_soft_edges_are_cut_at_half():
    ramp = np.zeros((20, 11), np.uint8)
    ramp[0] = np.linspace(0, 250, 11)
    assert to_mask(ramp)[0].tolist() == [0] * 6 + [1] * 5


@pytest.mark.parametrize(
    ("size", "words"), [((9000, 9000), "64,000,000"), ((9, 9, 10**6), "100,000"), ((0, 9), "no pixels")]
)
def test_limits_are_stated(size, words):
    with pytest.raises(Unreadable, match=words):
        require_sane_size(*size)
