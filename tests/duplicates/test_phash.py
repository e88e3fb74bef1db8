import cv2
import imagehash
import numpy as np
import pytest
from PIL import Image

from busdata.duplicates.phash import _shrink_rows, phash
from tests.scenes import phantom


@pytest.mark.parametrize("size", [(1, 1), (9, 40), (32, 32), (260, 200), (571, 463), (1500, 97)])
def test_the_hash_equals_imagehashs(size):
    for seed in range(8):
        frame = cv2.resize(phantom(seed).image, size)
        assert phash(frame) == str(imagehash.phash(Image.fromarray(frame)))


def test_a_frame_of_any_width_is_shrunk_exactly_as_pillow_does():
    rng = np.random.default_rng(0)
    for width in [*range(1, 70), *rng.integers(70, 2000, 40)]:
        rows = rng.integers(0, 256, (300, width), np.uint8)
        assert np.array_equal(_shrink_rows(rows), Image.fromarray(rows).resize((32, 300), Image.Resampling.LANCZOS))


def test_the_hash_equals_imagehashs_where_terms_tie():
    for frame in (np.full((90, 120), 77, np.uint8), np.hstack([phantom(0).image, phantom(0).image[:, ::-1]])):
        assert phash(frame) == str(imagehash.phash(Image.fromarray(frame)))
