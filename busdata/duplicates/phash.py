"""A frame's perceptual hash, as `imagehash.phash` gives it."""

import math
from functools import lru_cache

import imagehash
import numpy as np
from PIL import Image

from busdata.arrays import Floats, Grey

SIDE = 32  # to which imagehash shrinks a picture
UNIT = 2**22  # Pillow's weights are multiples of one over this; with the same ones the result is the same
BANDS = 4  # of columns, shrunk apart, since most weights are zero; more cost more calls than they save
ERROR = 5e-4  # of a sum in single precision, at most; a row with one this close to a half is summed again exactly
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
    exact, bands = _weights(image.shape[1])
    values = image.astype(np.float32)
    shrunk = np.hstack([values[:, columns] @ weights for columns, weights in bands])
    rounded = np.rint(shrunk)
    unsure = np.flatnonzero(np.abs(shrunk - rounded) > 0.5 - ERROR) // SIDE
    rounded[unsure] = np.floor(image[unsure] @ exact + 0.5)
    return np.asarray(np.clip(rounded, 0, 255), np.uint8)


@lru_cache(maxsize=128)
def _weights(length: int) -> tuple[Floats, list[tuple[slice, Floats]]]:
    """Pillow's weights for shrinking `length` pixels to SIDE; and for each band, its columns and their weights."""
    step = length / SIDE
    reach = 3 * max(step, 1)
    centres = (np.arange(SIDE) + 0.5) * step
    pixels = np.floor(centres - reach).astype(int) + np.arange(math.ceil(2 * reach) + 1)[:, None]
    offsets = (pixels + 0.5 - centres) / max(step, 1)
    near = (np.abs(offsets) < 3) & (pixels >= 0) & (pixels < length)
    lanczos = np.sinc(offsets) * np.sinc(offsets / 3) * near
    weights = np.zeros((length, SIDE))
    weights[pixels[near], np.nonzero(near)[1]] = np.rint(lanczos / lanczos.sum(0) * UNIT)[near] / UNIT
    bands = []
    for first in range(0, SIDE, SIDE // BANDS):
        past = first + SIDE // BANDS
        columns = slice(max(pixels[0, first], 0), pixels[-1, past - 1] + 1)
        bands.append((columns, weights[columns, first:past].astype(np.float32)))
    return weights, bands
