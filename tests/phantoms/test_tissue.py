from itertools import combinations

import cv2
import numpy as np
import pytest

from busdata.phantoms.tissue import draw_phantom


def likeness(a, b):
    """The best correlation of the frames' texture over small shifts."""
    a, b = (np.float32(phantom.image) for phantom in (a, b))
    a, b = (cv2.GaussianBlur(image, (0, 0), 2) - cv2.GaussianBlur(image, (0, 0), 6) for image in (a, b))
    return cv2.matchTemplate(a, b[30:-30, 30:-30], cv2.TM_CCOEFF_NORMED).max()


def test_a_seed_fixes_the_frame():
    first, second = (draw_phantom("malignant", (150, 210), seed=4) for _ in range(2))
    assert first.image.shape == first.mask.shape == (150, 210)
    assert np.array_equal(first.image, second.image)


def test_lesions_are_dark_and_a_normal_frame_has_none():
    assert not draw_phantom("normal").mask.any()
    for seed in range(6):
        phantom = draw_phantom("benign", seed=seed)
        rim = (cv2.dilate(np.uint8(phantom.mask), np.ones((15, 15))) > 0) & ~phantom.mask
        assert phantom.image[phantom.mask].mean() < phantom.image[rim].mean() - 25


@pytest.mark.parametrize(("label", "sign"), [("benign", 1), ("malignant", -1)])
def test_benign_lesions_enhance_and_malignant_ones_shadow(label, sign):
    differences = []
    for seed in range(6):
        phantom = draw_phantom(label, seed=seed)
        below = phantom.image[np.flatnonzero(phantom.mask.any(axis=1))[-1] :]
        behind = phantom.mask.any(axis=0)
        differences.append(below[:, behind].mean() - below[:, ~behind].mean())
    assert sign * np.mean(differences) > 15


def test_frames_of_one_view_are_alike_and_patients_are_not():
    patients = [draw_phantom("benign", seed=seed) for seed in range(6)]
    views = [likeness(first, draw_phantom("benign", seed=seed, frame=1)) for seed, first in enumerate(patients)]
    assert 0.5 < min(views) <= max(views) < 0.95
    assert max(likeness(a, b) for a, b in combinations(patients, 2)) < 0.35
