"""Decoded pixels of any depth and colour as a grey frame or as a mask."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from busdata.arrays import Grey, Mask

Pixels = NDArray[Any]  # rows × columns, and perhaps × channels: grey and alpha, RGB, or RGBA

MOST_PIXELS = 64_000_000  # in one frame; scanners write one or two million
MOST_FRAMES = 100_000  # in one file: an hour of video
MOST_VOXELS = 2_000_000_000  # in one volume; the largest ABUS volumes have a tenth of that
MOST_CLASSES = 8  # a mask with more levels has soft edges, and is cut at half its peak
MOST_MIDTONES = 0.3  # of its pixels; with more, a file is a picture and no mask


class Unreadable(Exception):
    """A file that holds no usable picture. The message completes "NAME cannot be read: …"."""


class Misfit(Unreadable):
    """A sound mask file that does not lie on its image. The message gives the values of both."""


@contextmanager
def decoding() -> Iterator[None]:
    """Turn a decoder's failure into Unreadable."""
    try:
        yield
    except Unreadable:
        raise
    except Exception as error:  # decoders raise errors of every class, the base class among them
        raise Unreadable(f"it is cut short or damaged ({' '.join(str(error).split())})") from error


def require_sane_size(height: int, width: int, frames: int = 1) -> None:
    if min(height, width, frames) < 1:
        raise Unreadable(f"it claims a size of {width}×{height}×{frames}, which holds no pixels")
    if height * width > MOST_PIXELS:
        raise Unreadable(f"it claims {width}×{height} pixels, and the limit is {MOST_PIXELS:,}")
    if frames > MOST_FRAMES:
        raise Unreadable(f"it claims {frames:,} frames, and the limit is {MOST_FRAMES:,}")


def to_grey(pixels: Pixels) -> Grey:
    """Alpha is ignored, as it is by the loaders that people train with."""
    if pixels.ndim == 2:
        return to_8_bits(pixels)
    if pixels.shape[2] < 3:
        return to_8_bits(np.ascontiguousarray(pixels[..., 0]))
    return cv2.cvtColor(pixels if pixels.dtype == np.uint8 else to_8_bits(pixels[..., :3]), cv2.COLOR_RGB2GRAY)


def to_8_bits(values: Pixels) -> Pixels:
    return values if values.dtype == np.uint8 else Scale.of([values]).apply(values)


@dataclass(frozen=True)
class Scale:
    """From deep values to 8 bits.

    Counts keep the highest 8 of the bits in use, so that 12-bit, 16-bit and floating-point copies of a frame give
    the frame back. Negative or fractional values are stretched from the lowest to the highest.
    """

    low: float
    high: float
    counts: bool

    @classmethod
    def of(cls, frames: Iterable[Pixels]) -> "Scale":
        low, high, whole = math.inf, -math.inf, True
        for frame in map(_finite, frames):
            low, high = min(low, float(frame.min())), max(high, _highest(frame))
            whole = whole and (frame.dtype.kind != "f" or np.array_equal(frame, np.rint(frame)))
        return cls(low, high, whole and low >= 0 and high < 2**63)

    def apply(self, values: Pixels) -> Pixels:
        values = _finite(values)
        if self.counts:
            counts = values.astype(np.int64) if values.dtype.kind == "f" else values
            return np.asarray(np.minimum(counts >> max(int(self.high).bit_length() - 8, 0), np.uint8(255)), np.uint8)
        half_range = self.high / 2 - self.low / 2  # halves cannot overflow
        return np.asarray(np.rint((values.astype(float) / 2 - self.low / 2) / (half_range or 1) * 255), np.uint8)


def _highest(frame: Pixels) -> float:
    """Lettering burned in at the top of 16 bits must not darken a scan of 12 bits or fewer."""
    highest = float(frame.max())
    below = float(frame.max(initial=0, where=frame < highest)) if highest == 2**16 - 1 else highest
    return below if 2**7 <= below < 2**12 else highest


def _finite(values: Pixels) -> Pixels:
    return np.where(np.isfinite(values), values, 0) if values.dtype.kind == "f" else values


def to_labelled_mask(pixels: Pixels, labels: Sequence[int]) -> Mask:
    """The pixels that have one of `labels`. All marks count if none is given, or if they are in white or in colour."""
    if labels and pixels.ndim == 2 and ((pixels > 0) & (pixels != 255)).any():
        return np.isin(pixels, labels).view(np.uint8)
    return to_mask(pixels)


def to_mask(pixels: Pixels, lossy: bool = False) -> Mask:
    """The lesion is whatever is not background, in any colour however dark."""
    if pixels.dtype != np.uint8 and len(np.unique(pixels)) <= MOST_CLASSES:
        pixels = (pixels > 0).view(np.uint8)
    strength = to_8_bits(pixels) if pixels.ndim == 2 else _strength(to_8_bits(pixels))
    peak, marked = int(strength.max()), (strength > 0).view(np.uint8)
    if np.count_nonzero(strength == peak) >= np.count_nonzero(marked):
        return marked
    counts = cv2.calcHist([strength], [0], None, [256], [0, 256]).ravel()
    if not lossy and np.count_nonzero(counts) <= MOST_CLASSES:
        return marked
    if counts[peak // 10 + 1 : peak - peak // 4].sum() > MOST_MIDTONES * strength.size:
        raise Unreadable("it has the grey levels of a picture, not of a mask")
    return (strength > peak // 2).view(np.uint8)


def _strength(pixels: Pixels) -> Grey:
    """How far each pixel is from the background."""
    planes = list(cv2.split(pixels))
    alpha = planes.pop() if len(planes) in (2, 4) else None
    colour: Grey = np.maximum.reduce(planes)
    if alpha is not None and alpha.min() < alpha.max():
        return np.minimum(colour, alpha) if colour.any() else alpha
    if colour.min() and (planes[0] != planes[-1]).any():  # a colour map without black: the rim shows the background
        rim = (np.median(np.concatenate([plane[0], plane[-1], plane[:, 0], plane[:, -1]])) for plane in planes)
        colour = np.max([np.abs(plane - level) for plane, level in zip(planes, rim, strict=True)], 0).astype(np.uint8)
    return colour
