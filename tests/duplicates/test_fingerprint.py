import numpy as np
import pytest

from busdata.duplicates.fingerprint import BETWEEN, describe, fingerprint, posed, searchable, standard_pose

PATCHES = np.random.default_rng(0).normal(size=(50, 16, 16)).astype(np.float32)


def laid(patches, pose):
    patches = patches.transpose(0, 2, 1) if pose & 4 else patches
    return patches[:, :: -1 if pose & 1 else 1, :: -1 if pose & 2 else 1]


@pytest.mark.parametrize("pose", range(8))
def test_posing_a_descriptor_is_describing_the_posed_patch(pose):
    assert np.abs(posed(describe(PATCHES), pose) - describe(laid(PATCHES, pose))).max() <= 1


@pytest.mark.parametrize("pose", range(8))
def test_standard_poses_tell_how_a_frame_was_turned(pose):
    upright = describe(PATCHES)
    assert np.mean(BETWEEN[standard_pose(upright), standard_pose(posed(upright, pose))] == pose) > 0.85


def test_a_vector_does_not_depend_on_those_made_with_it():
    descriptors = describe(PATCHES)
    assert np.array_equal(searchable(descriptors), np.vstack([searchable(one[None]) for one in descriptors]))


def test_a_frame_is_comparable_only_with_enough_tissue():
    speckle = np.random.default_rng(0).integers(0, 256, (200, 200), np.uint8)
    rim = np.ones((200, 200), np.uint8)
    rim[2:-2, 2:-2] = 0
    assert fingerprint(speckle, np.ones_like(rim)).comparable
    assert not fingerprint(speckle, rim).comparable
    assert not fingerprint(speckle, np.zeros_like(rim)).comparable
