import cv2
import numpy as np
import pytest
import torch
from busdata_trainers.text_guided.channels import three_channels

from tests.scenes import phantom


def frames(size):
    noise = np.random.default_rng(0).integers(256, size=(size, size), dtype=np.uint8)
    return np.stack([cv2.resize(phantom(0).image, (size, size)), noise, noise // 16, np.full_like(noise, 77)])


def channels(size):
    return three_channels(torch.from_numpy(frames(size))[:, None].float()).numpy()


@pytest.mark.parametrize("size", [32, 196, 256])
def test_the_third_is_opencvs_clahe(size):
    expected = np.stack([cv2.createCLAHE(2, (8, 8)).apply(frame) for frame in frames(size)])
    difference = np.abs((255 * channels(size)[:, 2]).round() - expected)
    assert difference.max() <= 1
    assert difference.mean() < 0.06  # halves that round the other way


def test_the_first_is_the_frame_and_the_second_its_stretch():
    for frame, (original, stretched, _) in zip(frames(100).astype(float), channels(100), strict=True):
        low, high = np.percentile(frame, [2, 98], method="inverted_cdf")
        np.testing.assert_allclose(original, frame / 255, atol=1e-6)
        np.testing.assert_allclose(stretched, np.clip((frame - low) / max(high - low, 1), 0, 1), atol=1e-6)
