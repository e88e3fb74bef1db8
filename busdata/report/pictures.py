"""Keep the report's pictures within a budget of bytes."""

from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np

from busdata.media.pixels import resize
from busdata.parallel import each

BUDGET = 24_000_000  # bytes of JPEG, a third more as text; holds over a thousand previews as they are
LEADING_SHARE = 0.25  # when they do not fit, this much of the budget still keeps the first pages sharp
SMALLEST = 800  # bytes; a picture of less, under about 50 pixels wide, shows nothing
AT_ONCE = 2000  # pictures shrunk to one allowance, and at most a quarter of those that are left
QUALITY = 50
HEADER = 180  # bytes of a grey JPEG that do not shrink with its pixels
BYTES_PER_PIXEL = 0.16  # of small ultrasound pictures at QUALITY


def fit_pictures(ids: Sequence[str], preview: Callable[[str], bytes], budget: int = BUDGET) -> list[bytes]:
    """Return the ids' pictures in order, within `budget` bytes.

    If they do not all fit, the first few stay as they are and the others shrink. The last may be left out.
    """
    pictures = _unchanged(ids, preview, budget)
    if len(pictures) == len(ids):
        return pictures
    running_bytes = np.cumsum([len(picture) for picture in pictures])
    leading = np.searchsorted(running_bytes, budget * LEADING_SHARE)
    del pictures[leading:]
    left = budget - sum(map(len, pictures))
    while len(pictures) < len(ids):
        waiting = ids[len(pictures) :]
        batch = waiting[: min(AT_ONCE, len(waiting) // 4 + 1)]
        shrink = partial(_shrink, allowance=max(SMALLEST, left // len(waiting)))
        previews = [preview(sample_id) for sample_id in batch]
        for picture in list(each(shrink, previews, "Shrinking pictures")):
            left -= len(picture)
            if left < 0:
                return pictures
            pictures.append(picture)
    return pictures


def _unchanged(ids: Sequence[str], preview: Callable[[str], bytes], budget: int) -> list[bytes]:
    """Take the previews as they are, until the budget is spent."""
    pictures = []
    for picture in map(preview, ids):
        budget -= len(picture)
        if budget < 0:
            break
        pictures.append(picture)
    return pictures


def _shrink(picture: bytes, allowance: int) -> bytes:
    """Shrink a JPEG to about `allowance` bytes. The pictures that follow make up for a miss."""
    if len(picture) <= allowance:
        return picture
    pixels = np.asarray(cv2.imdecode(np.frombuffer(picture, np.uint8), cv2.IMREAD_GRAYSCALE))
    allowed_pixels = (allowance - HEADER) / BYTES_PER_PIXEL
    scale = min(1, (allowed_pixels / pixels.size) ** 0.5)
    height, width = pixels.shape
    small = resize(pixels, (max(1, round(scale * width)), max(1, round(scale * height))))
    _, encoded = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, QUALITY, cv2.IMWRITE_JPEG_OPTIMIZE, 1])
    return encoded.tobytes()
