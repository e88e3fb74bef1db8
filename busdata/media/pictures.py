"""PNG, JPEG, BMP and TIFF files as grey frames and as masks."""

import io
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from busdata.arrays import Grey, Mask

FORMATS = ("PNG", "JPEG", "BMP", "TIFF")
MOST_PIXELS = 64_000_000  # in one frame; scanners write one or two million
DEEP_MODES = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")
MOST_CLASSES = 8  # a mask with more levels has soft edges, and is cut at half its peak
MOST_MIDTONES = 0.3  # of its pixels; with more, a file is a picture and no mask


class Unreadable(Exception):
    """A file that holds no usable picture. The message completes "NAME cannot be read: …"."""


def read_frame(data: bytes) -> Grey:
    image = _decode(data)
    return to_8_bits(np.asarray(image)) if image.mode in DEEP_MODES else np.asarray(_convert(image, "L"))


def to_8_bits(values: NDArray[Any]) -> Grey:
    """Keep the highest 8 of the bits in use, so that 12- and 16-bit copies of a frame give the frame back."""
    if values.dtype.kind == "f" or values.min() < 0:
        finite = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
        return cv2.normalize(finite, finite, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return np.asarray(values >> max(int(values.max()).bit_length() - 8, 0), np.uint8)


def read_mask(data: bytes) -> Mask:
    """The lesion is whatever is not black, in any colour however dark."""
    image = _decode(data)
    if image.mode == "1":
        return np.minimum(np.asarray(image).view(np.uint8), 1)
    return binarise(_strength(image), lossy=image.format == "JPEG")


def binarise(strength: Grey, lossy: bool = False) -> Mask:
    peak = int(strength.max())
    if peak <= 1 or not cv2.countNonZero(cv2.inRange(strength, np.array(1), np.array(peak - 1))):
        return (strength > 0).view(np.uint8)
    counts = cv2.calcHist([strength], [0], None, [256], [0, 256]).ravel()
    if not lossy and np.count_nonzero(counts) <= MOST_CLASSES:
        return (strength > 0).view(np.uint8)
    if counts[peak // 10 + 1 : peak - peak // 4].sum() > MOST_MIDTONES * strength.size:
        raise Unreadable("it has the grey levels of a picture, not of a mask")
    return (strength > peak // 2).view(np.uint8)


def _strength(image: Image.Image) -> Grey:
    """How far each pixel is from the background."""
    if image.mode in DEEP_MODES:
        values = np.asarray(image)
        return to_8_bits(values) if len(np.unique(values)) > MOST_CLASSES else (values > 0).view(np.uint8)
    if image.mode == "L":
        return np.asarray(image)
    planes = [np.asarray(plane) for plane in _convert(image, "RGBA" if image.has_transparency_data else "RGB").split()]
    colour = np.maximum(np.maximum(planes[0], planes[1]), planes[2])
    if len(planes) == 4 and planes[3].min() < planes[3].max():
        return np.asarray(np.minimum(colour, planes[3]) if colour.any() else planes[3])
    if image.mode == "P" and colour.all():  # a colour map without black: index 0 is the background
        return np.asarray(image)
    return np.asarray(colour)


def _convert(image: Image.Image, mode: str) -> Image.Image:
    try:
        return image if image.mode == mode else image.convert(mode)
    except ValueError as error:
        raise Unreadable(f"its colour space, {image.mode}, is not read") from error


def _decode(data: bytes) -> Image.Image:
    if not data:
        raise Unreadable("the file is empty")
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        if image.width * image.height > MOST_PIXELS:
            raise Unreadable(f"it claims {image.width}×{image.height} pixels, over the limit of {MOST_PIXELS:,}")
        if image.format != "MPO" and getattr(image, "is_animated", False):
            raise Unreadable("it holds several frames; save them as files of their own")
        image.decodermaxblock = len(data)  # one call to the decoder, and so one wait for the interpreter lock
        image.load()
    except UnidentifiedImageError as error:
        raise Unreadable("it is not a PNG, JPEG, BMP or TIFF image") from error
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise Unreadable(f"it is cut short or damaged ({error})") from error
    return image
