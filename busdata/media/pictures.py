"""PNG, JPEG, BMP and TIFF files."""

import io
import sys

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from busdata.arrays import Grey, Mask
from busdata.media.pixels import Pixels, Unreadable, require_sane_size, to_grey, to_mask

FORMATS = ("PNG", "JPEG", "BMP", "TIFF")
PLAIN_MODES = ("L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16L", "I;16B", "I;16N")
# A PNG's bit depth and colour type, as its header has them.
QUICK_PNGS = {b"\x08\x00": "mono", b"\x08\x02": "rgb", b"\x08\x06": "rgba"}
DEEP_COLOUR_PNGS = (b"\x10\x02", b"\x10\x06")


def read_frame(data: bytes) -> Grey:
    return to_grey(_decode(data))


def read_mask(data: bytes) -> Mask:
    return to_mask(_decode(data), lossy=data.startswith(b"\xff\xd8"))


def _decode(data: bytes) -> Pixels:
    if not data:
        raise Unreadable("the file is empty")
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        require_sane_size(image.height, image.width)
        if image.format != "MPO" and getattr(image, "is_animated", False):
            raise Unreadable("it holds several frames; save them as files of their own")
        return _pixels(image, data)
    except UnidentifiedImageError as error:
        raise Unreadable("it is not a PNG, JPEG, BMP or TIFF image") from error
    except Unreadable:
        raise
    except Exception as error:  # decoders raise errors of every class, the base class among them
        raise Unreadable(f"it is cut short or damaged ({error})") from error


def _pixels(image: Image.Image, data: bytes) -> Pixels:
    png = data[24:26] if image.format == "PNG" else b""
    if sys.platform == "linux" and png in QUICK_PNGS:
        # Twice as fast as Pillow, but it holds the interpreter lock: a gain only where workers are processes.
        from kornia_rs import io as quick

        pixels = np.asarray(quick.decode_image_png_u8(data, (image.height, image.width), QUICK_PNGS[png]))
        return pixels[..., 0] if image.mode == "L" else pixels
    if png in DEEP_COLOUR_PNGS:  # Pillow would keep the high byte alone, which is nearly empty in 12-bit data
        image.load()
        return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH))
    if image.mode not in PLAIN_MODES:
        image = image.convert("L" if image.mode == "1" else "RGBA" if image.has_transparency_data else "RGB")
    return np.asarray(image)
