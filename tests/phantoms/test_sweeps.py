import cv2
import numpy as np

from busdata.phantoms.sweeps import VOLUME_LESION, VOLUME_SHAPE, draw_video, draw_volume


def likeness(a, b):
    details = [cv2.GaussianBlur(image, (0, 0), 1) / 1 - cv2.GaussianBlur(image, (0, 0), 4) for image in (a, b)]
    return np.corrcoef(*map(np.ravel, details))[0, 1]


def test_a_video_changes_slowly_and_never_comes_back():
    frames = list(draw_video("benign", 60, seed=1))
    stranger = next(draw_video("benign", 60, seed=2))
    assert {frame.image.shape for frame in frames} == {(280, 340)}
    assert all(frame.mask.any() for frame in frames)
    assert 0.8 < likeness(frames[5].image, frames[6].image) < 0.999
    assert likeness(frames[0].image, frames[59].image) < 0.3
    assert likeness(frames[0].image, stranger.image) < 0.3


def test_a_volume_has_a_dark_lesion_off_its_centre():
    volume = draw_volume("malignant", seed=3)
    assert volume.voxels.shape == volume.mask.shape == VOLUME_SHAPE
    assert np.allclose(np.argwhere(volume.mask).mean(axis=0) / VOLUME_SHAPE, VOLUME_LESION, atol=0.03)
    assert volume.mask.any(axis=(1, 2)).sum() == 7
    assert volume.voxels[volume.mask].mean() < volume.voxels[:, 20:45].mean() - 20
    assert np.array_equal(volume.voxels, draw_volume("malignant", seed=3).voxels)
    assert not draw_volume("normal").mask.any()
