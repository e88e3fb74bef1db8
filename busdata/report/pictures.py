"""The page's pictures, kept within a byte budget."""

from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np

from busdata.media.resize import resize
from busdata.parallel import each

BUDGET = 24_000_000  # bytes of JPEG, a third more as text; holds over a thousand previews as they are
LEADING_SHARE = 0.25  # when they do not fit, this much of the budget still keeps the first pages sharp
SMALLEST = 800  # bytes; a picture of less, under about 50 pixels wide, shows nothing
AT_ONCE = 2000  # pictures shrunk to one allowance, and at most a quarter of those that are left
QUALITY = 50
HEADER = 180  # bytes of a grey JPEG that do not shrink with its pixels
BYTES_PER_PIXEL = 0.16  # of small ultrasound pictures at QUALITY


def fit_pictures(ids: Sequence[str], preview: Callable[[str], bytes], budget: int = BUDGET) -> list[bytes]:
    """Pictures of the ids in order: unchanged if they fit, else shrunk after the first few, and left out at the end."""
    pictures = _unchanged(ids, preview, budget)
    if len(pictures) == len(ids):
        return pictures
    leading = np.searchsorted(np.cumsum([len(picture) for picture in pictures]), budget * LEADING_SHARE)
    del pictures[leading:]
    left = budget - sum(map(len, pictures))
    while waiting := len(ids) - len(pictures):
        shrink = partial(_shrink, allowance=max(SMALLEST, left // waiting))
        previews = [preview(one) for one in ids[len(pictures) :][: min(AT_ONCE, waiting // 4 + 1)]]
        for picture in list(each(shrink, previews, "Shrinking pictures")):
            left -= len(picture)
            if left < 0:
                return pictures
            pictures.append(picture)
    return pictures


def _unchanged(ids: Sequence[str], preview: Callable[[str], bytes], budget: int) -> list[bytes]:
    pictures = []
    for picture in map(preview, ids):
        budget -= len(picture)
        if budget < 0:
            break
        pictures.append(picture)
    return pictures


def _shrink(picture: bytes, allowance: int) -> bytes:
    """About `allowance` bytes; the pictures that follow make up for a miss."""
    if len(picture) <= allowance:
        return picture
    pixels = np.asarray(cv2.imdecode(np.frombuffer(picture, np.uint8), cv2.IMREAD_GRAYSCALE))
    scale = min(1, ((allowance - HEADER) / BYTES_PER_PIXEL / pixels.size) ** 0.5)
    height, width = (max(1, round(scale * side)) for side in pixels.shape)
    small = resize(pixels, (width, height))
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, QUALITY, cv2.IMWRITE_JPEG_OPTIMIZE, 1])[1].tobytes()
