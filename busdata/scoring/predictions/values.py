"""The numbers in a prediction, and the level above which they mark a lesion."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from busdata.errors import BusdataError
from busdata.kinds import kind_of
from busdata.media.formats import open_volume
from busdata.media.image import open_picture, stored_values
from busdata.media.pixels import MOST_CLASSES, Pixels, Unreadable, decoding, to_mask
from busdata.media.stack import Stack
from busdata.scoring.predictions.index import ARRAY
from busdata.sources.tree import Tree

OVERSHOOT = 0.3  # beyond 0 and 1, as cubic interpolation leaves in probabilities
TINT = 8  # levels by which the channels of a grey JPEG file may differ


@contextmanager
def reading(tree: Tree, file: str) -> Iterator[None]:
    try:
        yield
    except (Unreadable, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise BusdataError(f"The prediction {tree.path(file)} cannot be used: {cause}. Save it again.") from error


def open_values(tree: Tree, file: str) -> Stack:
    """Each frame has one number for each pixel."""
    if file.lower().endswith(ARRAY):
        with decoding():
            array = np.squeeze(np.load(io.BytesIO(tree.read(file)), allow_pickle=False))
        if array.ndim not in (2, 3) or array.dtype.kind not in "buif":
            raise Unreadable(f"its array is {array.dtype} of the shape {array.shape}, which is no frame or volume")
        return _in_memory(array.reshape(-1, *array.shape[-2:]))
    stack = open_volume(tree, file) if kind_of(tree, file) == "volume" else open_picture(tree, file)
    if isinstance(stack, bytes):
        with decoding():
            return _in_memory(_plain(stored_values(stack))[None])
    return replace(stack, read=lambda: map(_plain, stack.read()))


@dataclass(frozen=True)
class Range:
    """Of one type of number in a whole folder: a faint map of probabilities alone would pass for a mask."""

    low: float = 0
    high: float = 0
    graded: str | None = None  # the first file with more than one level beside 0

    def including(self, frame: Pixels, file: str) -> "Range":
        low, high = float(frame.min()), float(frame.max())
        if not np.isfinite([low, high]).all():
            raise Unreadable("some of its values are not finite")
        graded = self.graded or (file if high and np.count_nonzero(frame == high) < np.count_nonzero(frame) else None)
        return Range(min(self.low, low), max(self.high, high), graded)

    def threshold(self, fractional: bool) -> tuple[float, str]:
        """And how that reads the values."""
        if self.low < -OVERSHOOT:
            return 0, "logits"
        if fractional and self.high <= 1 + OVERSHOOT:
            return 0.5, "probabilities"
        if not self.graded:
            return 0, "masks"
        if full := next((full for full in (2**8 - 1, 2**16 - 1) if full / 2 < self.high <= full), None):
            return full / 2, f"levels out of {full}"
        raise BusdataError(
            f"The predictions have several levels up to {self.high:g}, as in {self.graded}, so they may be classes or "
            "probabilities. Give the value above which a pixel is a lesion's with --threshold."
        )


def _in_memory(frames: Pixels) -> Stack:
    frames = frames.view(np.uint8) if frames.dtype == bool else frames
    return Stack((frames.shape[0], frames.shape[1], frames.shape[2]), lambda: iter(frames))


def _plain(pixels: Pixels) -> Pixels:
    """Grey keeps its levels. A mask in colour or in transparency becomes 0 and 255."""
    if pixels.ndim == 2:
        return pixels
    colours, alpha = (pixels[..., :-1], pixels[..., -1]) if pixels.shape[2] in (2, 4) else (pixels, None)
    planes = np.ascontiguousarray(np.moveaxis(colours, 2, 0))
    if (alpha is None or alpha.min() == alpha.max()) and np.ptp(planes, axis=0).max() <= TINT:
        return np.asarray(planes.max(0))
    if any(len(np.unique(plane)) > MOST_CLASSES for plane in planes):
        raise Unreadable("it is a picture in colour, such as an overlay or a heat map, and no mask")
    return to_mask(pixels) * np.uint8(255)
