"""Turn decoded pixels of any depth and colour into a grey frame or a mask, within the limits that all readers share."""

import math
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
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

_stderr_lock = threading.Lock()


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
        cause = " ".join(str(error).split())
        raise Unreadable(f"it is cut short or damaged ({cause})") from error


@contextmanager
def silence() -> Iterator[None]:
    """Keep C libraries from printing. What they would say reaches the user as the cause of an Unreadable.

    Standard error belongs to the whole process, so hold this only for a moment.
    """
    with _stderr_lock, Path(os.devnull).open("wb") as nowhere:
        kept = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(kept, 2)
            os.close(kept)


def require_sane_size(height: int, width: int, frames: int = 1) -> None:
    if min(height, width, frames) < 1:
        raise Unreadable(f"it claims a size of {width}×{height}×{frames}, which holds no pixels")
    if height * width > MOST_PIXELS:
        raise Unreadable(f"it claims {width}×{height} pixels, and the limit is {MOST_PIXELS:,}")
    if frames > MOST_FRAMES:
        raise Unreadable(f"it claims {frames:,} frames, and the limit is {MOST_FRAMES:,}")


def to_grey(pixels: Pixels) -> Grey:
    """Convert to 8-bit grey. Alpha is ignored, as it is by the loaders that people train with."""
    picture = to_picture(pixels)
    return picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)


def to_picture(pixels: Pixels) -> Pixels:
    """Convert to 8 bits: plain grey, RGB or RGBA."""
    if pixels.ndim == 2:
        return to_8_bits(pixels)
    if pixels.shape[2] < 3:
        return to_8_bits(np.ascontiguousarray(pixels[..., 0]))
    return pixels if pixels.dtype == np.uint8 else to_8_bits(pixels[..., :3])


def to_8_bits(values: Pixels) -> Pixels:
    return values if values.dtype == np.uint8 else Scale.of([values]).apply(values)


@dataclass(frozen=True)
class Scale:
    """A map from deep values to 8 bits.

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
            dropped_bits = max(int(self.high).bit_length() - 8, 0)
            return np.asarray(np.minimum(counts >> dropped_bits, np.uint8(255)), np.uint8)
        half_range = self.high / 2 - self.low / 2  # halves cannot overflow
        return np.asarray(np.rint((values.astype(float) / 2 - self.low / 2) / (half_range or 1) * 255), np.uint8)


def _highest(frame: Pixels) -> float:
    """The frame's highest value, but for lettering at the top of 16 bits over a scan of 12 bits or fewer."""
    highest = float(frame.max())
    if highest != 2**16 - 1:
        return highest
    below = float(frame.max(initial=0, where=frame < highest))
    return below if 2**7 <= below < 2**12 else highest


def _finite(values: Pixels) -> Pixels:
    return np.where(np.isfinite(values), values, 0) if values.dtype.kind == "f" else values


def to_labelled_mask(pixels: Pixels, labels: Sequence[int]) -> Mask:
    """Mark the pixels with one of `labels`. All marks count if none is given, or if they are in white or in colour."""
    if labels and pixels.ndim == 2 and ((pixels > 0) & (pixels != 255)).any():
        return np.isin(pixels, labels).view(np.uint8)
    return to_mask(pixels)


def to_mask(pixels: Pixels, lossy: bool = False) -> Mask:
    """Mark the lesion, which is whatever is not background, in any colour however dark."""
    if pixels.dtype != np.uint8 and len(np.unique(pixels)) <= MOST_CLASSES:
        pixels = (pixels > 0).view(np.uint8)
    strength = to_8_bits(pixels) if pixels.ndim == 2 else _strength(to_8_bits(pixels))
    peak = int(strength.max())
    marked = (strength > 0).view(np.uint8)
    if np.count_nonzero(strength == peak) >= np.count_nonzero(marked):
        return marked
    counts = cv2.calcHist([strength], [0], None, [256], [0, 256]).ravel()
    if not lossy and np.count_nonzero(counts) <= MOST_CLASSES:
        return marked
    midtones = counts[peak // 10 + 1 : peak - peak // 4].sum()
    if midtones > MOST_MIDTONES * strength.size:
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
        distances = []
        for plane in planes:
            rim = np.concatenate([plane[0], plane[-1], plane[:, 0], plane[:, -1]])
            distances.append(np.abs(plane - np.median(rim)))
        colour = np.max(distances, 0).astype(np.uint8)
    return colour


def size_for(shape: tuple[int, ...], side: float) -> tuple[int, int]:
    """The (width, height) with the aspect of `shape` and the area of a square of `side`."""
    scale = side / math.sqrt(shape[0] * shape[1])
    return max(round(shape[1] * scale), 1), max(round(shape[0] * scale), 1)


def resize(image: Grey, size: tuple[int, int]) -> Grey:
    """Resize without aliasing, by halving and then interpolating.

    This is several times quicker than OpenCV's area filter at a fractional scale.
    """
    while True:
        height, width = image.shape[:2]
        step = max(size[0], (width + 1) // 2), max(size[1], (height + 1) // 2)
        image = cv2.resize(image, step, interpolation=cv2.INTER_LINEAR)
        if step == size:
            return image
