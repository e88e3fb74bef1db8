"""A frame's perceptual hash, as `imagehash.phash` gives it."""

from functools import lru_cache

import imagehash
import numpy as np
from PIL import Image

from busdata.arrays import Floats, Grey

SIDE = 32  # to which imagehash shrinks a picture
UNIT = 2**22  # Pillow's weights are multiples of one over this; with the same ones the result is the same
ROWS = 128  # converted to floats at once, which keeps them in the processor's cache


def phash(frame: Grey) -> str:
    """Shrinking is most of the cost, and two matrix products do it twice as fast as Pillow."""
    tall = frame.shape[0] > frame.shape[1]  # for these, Pillow's releases differ on which axis goes first
    small = frame if tall else _shrink_rows(_shrink_rows(frame).T).T
    return np.packbits(imagehash.phash(Image.fromarray(small)).hash).tobytes().hex()


def _shrink_rows(image: Grey) -> Grey:
    weights = _lanczos(image.shape[1])
    shrunk = np.vstack([image[top : top + ROWS] @ weights for top in range(0, len(image), ROWS)])
    return np.asarray(np.clip(shrunk + 0.5, 0, 255), np.uint8)


@lru_cache(maxsize=512)
def _lanczos(length: int) -> Floats:
    step = length / SIDE
    offsets = (np.arange(length)[:, None] + 0.5 - (np.arange(SIDE) + 0.5) * step) / max(step, 1)
    near = np.abs(offsets) < 3
    weights = np.zeros(offsets.shape)
    weights[near] = np.sinc(offsets[near]) * np.sinc(offsets[near] / 3)
    return np.asarray(np.rint(weights / weights.sum(0) * UNIT) / UNIT)
