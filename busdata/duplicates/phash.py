"""A frame's perceptual hash, as `imagehash.phash` gives it."""

from functools import lru_cache

import imagehash
import numpy as np
from PIL import Image

from busdata.arrays import Floats, Grey

SIDE = 32  # to which imagehash shrinks a picture
UNIT = 2**22  # Pillow's weights are multiples of one over this; with the same ones the result is the same
BANDS = 4  # of columns, shrunk apart, since most weights are zero; more cost more calls than they save
TIE = 1e-6  # with terms this close to their median, rounding decides, so imagehash itself is asked

_COSINES = np.cos(np.pi * np.arange(8)[:, None] * (np.arange(SIDE) + 0.5) / SIDE)


def phash(frame: Grey) -> str:
    """Compute the hash, as 16 hexadecimal digits.

    Matrix products give imagehash's bits at half the cost, and spare each worker its import of SciPy.
    """
    if frame.shape[0] > frame.shape[1]:  # for these, Pillow's releases differ on which axis goes first
        small = np.asarray(Image.fromarray(frame).resize((SIDE, SIDE), Image.Resampling.LANCZOS))
    else:
        small = _shrink_rows(_shrink_rows(frame).T).T
    terms = _COSINES @ small @ _COSINES.T
    below, above = np.sort(terms, axis=None)[31:33]
    tied = above - below <= TIE
    bits = imagehash.phash(Image.fromarray(small)).hash if tied else terms > below
    return np.packbits(bits).tobytes().hex()


def _shrink_rows(image: Grey) -> Grey:
    shrunk = np.hstack([image[:, columns] @ weights for columns, weights in _bands(image.shape[1])])
    return np.asarray(np.clip(shrunk + 0.5, 0, 255), np.uint8)


@lru_cache(maxsize=512)
def _bands(length: int) -> list[tuple[slice, Floats]]:
    """The columns that each band reads, and their weights."""
    bands = []
    for weights in np.hsplit(_lanczos(length), BANDS):
        first, last = np.flatnonzero(weights.any(1))[[0, -1]]
        bands.append((slice(first, last + 1), weights[first : last + 1].copy()))
    return bands


def _lanczos(length: int) -> Floats:
    """Pillow's weights for shrinking `length` pixels to SIDE."""
    step = length / SIDE
    offsets = (np.arange(length)[:, None] + 0.5 - (np.arange(SIDE) + 0.5) * step) / max(step, 1)
    near = np.abs(offsets) < 3
    weights = np.zeros(offsets.shape)
    weights[near] = np.sinc(offsets[near]) * np.sinc(offsets[near] / 3)
    return np.asarray(np.rint(weights / weights.sum(0) * UNIT) / UNIT)
