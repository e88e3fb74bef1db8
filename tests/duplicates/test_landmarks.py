import numpy as np
import pytest

from busdata.duplicates.fingerprint import LENGTH, fingerprint
from busdata.duplicates.landmarks import MOST_LANDMARKS, find_landmarks
from busdata.phantoms.edits import apply_edits
from tests.scenes import phantom


def landmarks_of(image):
    return find_landmarks(fingerprint(image, image))


def share_matched(first, second):
    products = landmarks_of(first)["descriptor"].astype(int) @ landmarks_of(second)["descriptor"].T
    return np.mean(products.max(1) > 0.85 * LENGTH**2)


@pytest.mark.parametrize("edit", ["mirror", "upside-down", "quarter-turn", "turn", "invert"])
def test_descriptors_outlive_a_change_of_pose(edit):
    image = phantom(0).image
    assert share_matched(image, apply_edits(image, [edit], np.random.default_rng(0))) > 0.2


def test_a_stranger_has_other_descriptors():
    assert share_matched(phantom(0).image, phantom(1).image) < 0.02


@pytest.mark.parametrize("shape", [(200, 260), (200, 200), (30, 260), (200, 40)])
def test_the_landmarks_that_vote_come_first(shape):
    votes = landmarks_of(phantom(0).image[: shape[0], : shape[1]].copy())["votes"].tolist()
    assert votes[0] and len(votes) <= MOST_LANDMARKS and votes == sorted(votes, reverse=True)
