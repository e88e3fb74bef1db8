"""A DICOM file's frames, streamed: as stored, and as they are meant to be seen."""

import io
from collections.abc import Iterator
from contextlib import nullcontext
from typing import IO, Any

import numpy as np
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut, convert_color_space
from pydicom.pixels.utils import as_pixel_options

from busdata.arrays import Grey
from busdata.media.dicom_tags import frame_count
from busdata.media.pixels import Pixels, Unreadable, to_8_bits, to_grey
from busdata.media.silence import silence

KEYWORDS = {0x10: "PixelData", 0x08: "FloatPixelData", 0x09: "DoubleFloatPixelData"}
LOSSLESS_JPEG = (uid.JPEGLossless, uid.JPEGLosslessSV1)
# One decoder for each compression, so that lossy pixels do not depend on what else is installed.
DECODERS = {
    **dict.fromkeys((uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit), ("pillow", "pillow")),
    **dict.fromkeys(LOSSLESS_JPEG, ("gdcm", "python-gdcm")),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, ("pyjpegls", "pyjpegls")),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, ("pylibjpeg", "pylibjpeg pylibjpeg-openjpeg")),
    uid.RLELossless: ("pydicom", "pydicom"),
}


def shown_frames(tags: Dataset, stream: IO[bytes]) -> Iterator[Pixels]:
    frames = stored_frames(tags, stream)
    if tags.get("PhotometricInterpretation") == "PALETTE COLOR":
        return map(_grey_palette(tags).take, frames)
    if tags.get("PhotometricInterpretation") == "MONOCHROME1":
        white = -1 if tags.get("PixelRepresentation") else 2**tags.BitsStored - 1
        return (white - frame for frame in frames)
    return frames


def stored_frames(tags: Dataset, stream: IO[bytes]) -> Iterator[Pixels]:
    """`stream` stands at the pixel data's tag. Colour comes as RGB."""
    options = _element(tags, stream)
    syntax, whole, count = tags.file_meta.TransferSyntaxUID, _Whole(stream), 0
    if tags.BitsAllocated == 1 and syntax in uid.UncompressedTransferSyntaxes:
        frames = _bits(tags, whole)
    elif syntax in LOSSLESS_JPEG and tags.BitsAllocated == 8:
        frames = _lossless_jpegs(tags, whole)
    else:
        frames = _decoded(tags, whole, options)
    for count, frame in enumerate(frames, 1):  # noqa: B007
        yield frame.astype(frame.dtype.newbyteorder("="), copy=False)
    if count != frame_count(tags):
        raise Unreadable(f"it is cut short or damaged: it holds {count} of its {frame_count(tags)} frames")


class _Whole:
    """A stream that never gives less than was asked for: decoders make a picture of half a frame."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.seek, self.tell = stream, stream.seek, stream.tell

    def read(self, size: int) -> bytes:
        if len(data := self._stream.read(size)) < size:
            raise Unreadable("it is cut short within its pixels")
        return data


def _element(tags: Dataset, stream: IO[bytes]) -> dict[str, Any]:
    """Pass over the tag and length of the pixel data."""
    implicit, little = tags.original_encoding
    start = stream.read(8 if implicit else 12)
    keyword = KEYWORDS.get(int.from_bytes(start[2:4], "little" if little else "big"))
    if keyword is None:
        raise Unreadable("it is cut short, or was saved without its pixels")
    return {"pixel_keyword": keyword, "pixel_vr": None if implicit else start[4:6].decode()}


def _decoded(tags: Dataset, stream: Any, options: dict[str, Any]) -> Iterator[Pixels]:
    syntax = tags.file_meta.TransferSyntaxUID
    plugin, packages = DECODERS.get(syntax, ("", ""))
    if syntax == uid.JPEGExtended12Bit and tags.BitsStored > 8:
        raise Unreadable("there is no codec for its compression, 12-bit lossy JPEG; export it uncompressed")
    try:
        decoder = get_decoder(syntax)
    except NotImplementedError:
        raise Unreadable(f"there is no codec for its compression, {syntax.name}; export it uncompressed") from None
    if plugin and plugin not in decoder.available_plugins:
        raise Unreadable(f"the codec for {syntax.name} is missing; run pip install {packages}")
    frames = decoder.iter_array(stream, decoding_plugin=plugin, **as_pixel_options(tags, **options))
    while True:
        with silence() if plugin in ("gdcm", "pylibjpeg") else nullcontext():
            decoded = next(frames, None)
        if decoded is None:
            return
        yield decoded[0]


def _lossless_jpegs(tags: Dataset, stream: Any) -> Iterator[Pixels]:
    """pydicom needs GDCM for these, which is not installed by default. Pillow reads those of 8 bits."""
    for data in generate_frames(stream, number_of_frames=frame_count(tags)):
        image = Image.open(io.BytesIO(data), formats=["JPEG"])
        if image.size != (tags.Columns, tags.Rows):
            raise Unreadable(f"it claims {tags.Columns}×{tags.Rows} pixels, but holds {image.width}×{image.height}")
        image.tile = [image.tile[0]._replace(args=(image.mode, image.mode))]  # the samples as they are
        frame = np.asarray(image)
        yield convert_color_space(frame, "YBR_FULL", "RGB") if "YBR" in tags.PhotometricInterpretation else frame


def _bits(tags: Dataset, stream: _Whole) -> Iterator[Pixels]:
    """Frames of single bits follow each other with no regard for the ends of bytes."""
    size, spare = tags.Rows * tags.Columns, np.empty(0, np.uint8)
    for _ in range(frame_count(tags)):
        packed = np.frombuffer(stream.read((size - len(spare) + 7) // 8), np.uint8)
        bits = np.concatenate([spare, np.unpackbits(packed, bitorder="little")])
        spare = bits[size:]
        yield bits[:size].reshape(tags.Rows, tags.Columns)


def _grey_palette(tags: Dataset) -> Grey:
    tags.pop("PixelPresentation", None)  # pydicom takes it for the mark of a supplemental palette
    colours = apply_color_lut(np.arange(2 ** min(tags.BitsAllocated, 16))[None], tags)[..., :3]
    if not tags.original_encoding[1] and "RedPaletteColorLookupTableData" in tags:
        colours = colours.byteswap()  # pydicom reads the table as little-endian
    return np.ravel(to_grey(np.ascontiguousarray(to_8_bits(colours))))
