import cv2
import numpy as np
import pytest
import torch
from busdata_trainers.data.augment import Geometry, blur, move, warp

from tests.scenes import phantom


def test_a_warp_takes_pixels_where_it_takes_points():
    images, point = torch.zeros(20, 1, 64, 48), torch.tensor([[[(20 + 0.5) / 24 - 1, (40 + 0.5) / 32 - 1]]])
    images[:, 0, 39:42, 19:22] = 1
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        matrices = Geometry(0.5, 0.5, 30, (0.8, 1.3), (0.1, 0.1), 0.1).draw(20, images.device)
    for image, (x, y) in zip(warp(images, matrices)[:, 0].numpy(), move(point, matrices)[:, 0].tolist(), strict=True):
        moments = cv2.moments(image)
        centre = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
        assert centre == pytest.approx(((x + 1) * 24 - 0.5, (y + 1) * 32 - 0.5), abs=0.1)


def test_blur_equals_opencvs():
    image = phantom(0).image.astype(np.float32)
    plain, soft = blur(torch.from_numpy(image).repeat(2, 1, 1, 1), torch.tensor([0, 1.5]))[:, 0].numpy()
    assert np.allclose(plain, image)
    assert np.allclose(soft, cv2.GaussianBlur(image, (9, 9), 1.5, borderType=cv2.BORDER_REPLICATE), atol=0.01)
