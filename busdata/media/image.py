"""Read PNG, JPEG, BMP and TIFF files as frames or as masks, and write a mask as a PNG."""

import io
import math
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from busdata.arrays import Mask
from busdata.kinds import Files
from busdata.media.pixels import (
    MOST_PIXELS,
    Pixels,
    Unreadable,
    decoding,
    require_sane_size,
    silence,
    to_labelled_mask,
    to_mask,
    to_picture,
)
from busdata.media.segments import is_name, label_values, require_one_label
from busdata.media.stack import Stack

FORMATS = ("PNG", "JPEG", "BMP", "TIFF")
PLAIN_MODES = ("L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16L", "I;16B", "I;16N")
# A PNG's bit depth and colour type, as its header has them.
QUICK_PNGS = {b"\x08\x00": "mono", b"\x08\x02": "rgb", b"\x08\x06": "rgba"}
DEEP_COLOUR_PNGS = (b"\x10\x02", b"\x10\x06")
TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
SUBFILE_TYPE, REDUCED_OR_TRANSPARENCY = 254, 0b101  # a TIFF tag, and its bits that mark a page as no frame
LARGEST_THUMBNAIL = 0.3  # of a frame's area; each level of a pyramid has a quarter of the one before


def open_picture(files: Files, name: str) -> bytes | Stack:
    """Give the bytes of a single picture, or the pages of a TIFF file that has several."""
    with files.open(name) as file:
        if file.read(4) in TIFF_STARTS:
            with decoding():
                image = _open(file)
                pages = _pages(image)
                if len(pages) > 1:
                    return Stack((len(pages), image.height, image.width), lambda: _read_pages(files, name, pages))
        file.seek(0)
        return file.read()


def read_frame(data: bytes) -> Pixels:
    with decoding():
        return to_picture(stored_values(data))


def read_mask(data: bytes, segment: str | None = None) -> Mask:
    """Decode a picture as a mask. `segment` picks classes by their grey level or their place in the palette."""
    with decoding():
        image = _single(data)
        if image.format in ("JPEG", "MPO"):
            return to_mask(_pixels(image, data), lossy=True)
        if is_name(segment):
            values = np.asarray(image)
            if values.ndim == 2:
                require_one_label(np.unique(values).tolist(), segment)
        labels = label_values(segment)
        if labels and image.mode == "P":
            return to_labelled_mask(np.asarray(image), labels)
        return to_labelled_mask(_pixels(image, data), labels)


def size_of(data: bytes) -> tuple[int, int]:
    """A single picture's height and width."""
    with decoding():
        return _single(data).size[::-1]


def stored_values(data: bytes) -> Pixels:
    """Decode a single picture's pixels, taking them for neither a frame nor a mask."""
    return _pixels(_single(data), data)


def write_picture(path: Path, mask: Mask) -> None:
    """Write a mask as a PNG of 0 and 255."""
    with path.open("xb") as file:
        _, png = cv2.imencode(".png", mask * np.uint8(255))
        file.write(png.tobytes())


def _open(file: IO[bytes]) -> Image.Image:
    warnings.filterwarnings("ignore", module=r"PIL\.")  # a filter, unlike catch_warnings, is safe among threads
    try:
        image = Image.open(file, formats=FORMATS)
    except UnidentifiedImageError as error:
        raise Unreadable("it is not a PNG, JPEG, BMP or TIFF image, or is cut short in its header") from error
    except Image.DecompressionBombError as error:
        raise Unreadable(f"it claims more pixels than the limit of {MOST_PIXELS:,}") from error
    require_sane_size(image.height, image.width)
    return image


def _single(data: bytes) -> Image.Image:
    """Open a picture, and refuse one of several frames."""
    if not data:
        raise Unreadable("the file is empty")
    image = _open(io.BytesIO(data))
    animated = image.format == "PNG" and getattr(image, "is_animated", False)
    if animated or (image.format == "TIFF" and len(_pages(image)) > 1):
        raise Unreadable("it holds several frames; save them as files of their own")
    return image


def _pages(image: Any) -> list[int]:
    """List the pages that are frames, not thumbnails or levels of a pyramid. Leave the image at the first of them."""
    sizes = {}
    for index in range(image.n_frames):
        image.seek(index)
        if not image.tag_v2.get(SUBFILE_TYPE, 0) & REDUCED_OR_TRANSPARENCY or image.n_frames == 1:
            sizes[index] = image.size
    if image.tag_v2.next:
        raise Unreadable(f"it is cut short or damaged after page {image.n_frames}")
    full = max(sizes.values(), key=math.prod)
    width, height = full
    for size in sizes.values():
        if size != full and math.prod(size) > LARGEST_THUMBNAIL * width * height:
            raise Unreadable(f"it has pages of {width}×{height} and of {size[0]}×{size[1]}; save each as a file")
    require_sane_size(height, width)
    pages = [index for index, size in sizes.items() if size == full]
    image.seek(pages[0])
    return pages


def _read_pages(files: Files, name: str, pages: Sequence[int]) -> Iterator[Pixels]:
    with files.open(name) as file, decoding():
        # For each page, Pillow reads the whole of a stream that is no file of the system's.
        image = _open(file if isinstance(file, io.BufferedReader) else io.BytesIO(file.read()))
        for page in pages:
            image.seek(page)
            yield _pixels(image, b"")


def _pixels(image: Image.Image, data: bytes) -> Pixels:
    """Decode an opened picture. `data` is its whole file, which only a PNG needs."""
    if image.format == "TIFF":
        with silence():
            image.load()
    png = data[24:26] if image.format == "PNG" else b""
    if sys.platform == "linux" and png in QUICK_PNGS:
        # Twice as fast as Pillow, but it holds the interpreter lock: a gain only where workers are processes.
        from kornia_rs import io as quick

        pixels = np.asarray(quick.decode_image_png_u8(data, (image.height, image.width), QUICK_PNGS[png]))
        return pixels[..., 0] if image.mode == "L" else pixels
    if png in DEEP_COLOUR_PNGS:  # Pillow would keep the high byte alone, which is nearly empty in 12-bit data
        image.load()
        return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH))
    if image.mode == "1":
        image = image.convert("L")
    elif image.mode not in PLAIN_MODES:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return np.asarray(image)
