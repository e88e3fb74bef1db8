"""Read DICOM images: their spacing, their place in the patient, and their frames, which are streamed."""

import io
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import IO, Any

import numpy as np
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut, convert_color_space
from pydicom.pixels.utils import as_pixel_options

from busdata.arrays import Floats, Grey
from busdata.kinds import Files
from busdata.media.dicom_header import role_of
from busdata.media.dicom_tags import frame_count, numbers, of_frame, orientation, position, read_tags
from busdata.media.pixels import Pixels, Unreadable, decoding, require_sane_size, silence, to_8_bits, to_grey
from busdata.media.stack import Pose, Stack, true_spacing

TWO_DIMENSIONAL, CENTIMETRES = 1, 3  # codes in the sequence of ultrasound regions
# A region may overshoot its frame by these factors. Banners get trimmed off above and below, which keeps the scale.
OVERSHOOT_ACROSS, OVERSHOOT_DOWN = 1.02, 1.5
EVEN = 0.02  # gaps between slices that differ by this fraction are equal: positions are rounded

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


def load_tags(files: Files, name: str) -> Dataset:
    """Read the tags of an image or a segmentation of a sane size, and refuse any other file."""
    with files.open(name) as file, decoding():
        tags, _ = read_tags(file)
        role, reason = role_of(tags)
        if role == "other":
            raise Unreadable(f"it is {reason}, and holds no image")
        require_sane_size(tags.Rows, tags.Columns, frame_count(tags))
        return tags


def open_dicom(files: Files, name: str, tags: Dataset) -> Stack:
    """Open an image whose `tags` came from `load_tags`."""

    def read() -> Iterator[Pixels]:
        with files.open(name) as file, decoding():
            yield from shown_frames(*read_tags(file))

    with decoding():
        row, column = pixel_spacing(tags) or (None, None)
        spacing = true_spacing([_frame_spacing(tags, row is not None), row, column])
        return Stack((frame_count(tags), tags.Rows, tags.Columns), read, spacing, pose_of([tags]))


def pixel_spacing(tags: Dataset) -> tuple[float, float] | None:
    """Find the millimetres between rows and between columns: as stated, or as all ultrasound regions agree."""
    stated = numbers(of_frame(tags, "PixelSpacing"), 2)
    if stated is not None and stated.min() > 0 and (stated != 1).any():
        return stated[0], stated[1]
    scales = set()
    for region in tags.get("SequenceOfUltrasoundRegions") or []:
        units = {region.get("PhysicalUnitsXDirection"), region.get("PhysicalUnitsYDirection")}
        deltas = numbers([region.get("PhysicalDeltaY"), region.get("PhysicalDeltaX")], 2)
        if region.get("RegionSpatialFormat") != TWO_DIMENSIONAL or units != {CENTIMETRES} or deltas is None:
            continue
        right = region.get("RegionLocationMaxX1") or 0
        bottom = region.get("RegionLocationMaxY1") or 0
        if right > OVERSHOOT_ACROSS * tags.Columns or bottom > OVERSHOOT_DOWN * tags.Rows:
            return None  # the picture was shrunk after the region was written
        scales.add((round(10 * abs(deltas[0]), 8), round(10 * abs(deltas[1]), 8)))
    return scales.pop() if len(scales) == 1 else None


def pose_of(series: Sequence[Dataset]) -> Pose | None:
    """Find where the frames of these files lie, taken in turn. None unless every file says so."""
    axes = orientation(series[0])
    lengths = numbers(of_frame(series[0], "PixelSpacing"), 2)
    places = [corners_of(tags) for tags in series]
    found = [place for place in places if place is not None]
    if axes is None or lengths is None or lengths.min() <= 0 or len(found) < len(places):
        return None
    corners = np.concatenate(found)
    gap = np.abs(np.diff(corners @ axes[2])).min() if len(corners) > 1 else 1
    if not gap:
        return None
    steps = axes[::-1] * np.array([gap, *lengths])[:, None]
    return Pose(steps, corners)


def corners_of(tags: Dataset) -> Floats | None:
    """Find where each frame's first pixel lies in the patient, if the tags say so."""
    if "PerFrameFunctionalGroupsSequence" in tags or frame_count(tags) == 1:
        corners = [position(tags, frame) for frame in range(frame_count(tags))]
        return None if any(corner is None for corner in corners) else np.array(corners)
    first = position(tags)
    axes = orientation(tags)
    gap = numbers(tags.get("SpacingBetweenSlices"), 1)
    if first is None or axes is None or gap is None:
        return None
    return np.asarray(first + np.arange(frame_count(tags))[:, None] * gap * axes[2])


def _frame_spacing(tags: Dataset, calibrated: bool) -> float | None:
    """Find the millimetres between frames. The slice thickness is no spacing: slices may overlap."""
    corners = corners_of(tags)
    if corners is not None and len(corners) > 1:
        gaps = np.linalg.norm(np.diff(corners, axis=0), axis=1)
        gap = gaps.mean() if np.ptp(gaps) <= EVEN * gaps.mean() else None
    else:
        stated = numbers(of_frame(tags, "SpacingBetweenSlices"), 1)
        gap = None if stated is None else abs(stated[0])
    if gap == 1 and not calibrated:
        return None
    return gap


def shown_frames(tags: Dataset, stream: IO[bytes]) -> Iterator[Pixels]:
    """Yield the frames as they are meant to be seen: through their palette, and with black as the lowest value."""
    frames = stored_frames(tags, stream)
    if tags.get("PhotometricInterpretation") == "PALETTE COLOR":
        return map(_grey_palette(tags).take, frames)
    if tags.get("PhotometricInterpretation") == "MONOCHROME1":
        white = -1 if tags.get("PixelRepresentation") else 2**tags.BitsStored - 1
        return (white - frame for frame in frames)
    return frames


def stored_frames(tags: Dataset, stream: IO[bytes]) -> Iterator[Pixels]:
    """Yield the frames as they are stored, with colour as RGB. `stream` stands at the pixel data's tag."""
    options = _skip_element_header(tags, stream)
    syntax = tags.file_meta.TransferSyntaxUID
    whole = _WholeReads(stream)
    if tags.BitsAllocated == 1 and syntax in uid.UncompressedTransferSyntaxes:
        frames = _bits(tags, whole)
    elif syntax in LOSSLESS_JPEG and tags.BitsAllocated == 8:
        frames = _lossless_jpegs(tags, whole)
    else:
        frames = _decoded(tags, whole, options)
    count = 0
    for frame in frames:
        count += 1
        yield frame.astype(frame.dtype.newbyteorder("="), copy=False)
    if count != frame_count(tags):
        raise Unreadable(f"it is cut short or damaged: it holds {count} of its {frame_count(tags)} frames")


class _WholeReads:
    """A stream that never gives less than was asked for: decoders make a picture of half a frame."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.seek = stream.seek
        self.tell = stream.tell

    def read(self, size: int) -> bytes:
        data = self._stream.read(size)
        if len(data) < size:
            raise Unreadable("it is cut short within its pixels")
        return data


def _skip_element_header(tags: Dataset, stream: IO[bytes]) -> dict[str, Any]:
    """Pass over the tag and length of the pixel data, and give what pydicom's decoder needs of them."""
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
    """Decode 8-bit lossless JPEG with Pillow. pydicom would need GDCM, which is not installed by default."""
    for data in generate_frames(stream, number_of_frames=frame_count(tags)):
        image = Image.open(io.BytesIO(data), formats=["JPEG"])
        if image.size != (tags.Columns, tags.Rows):
            raise Unreadable(f"it claims {tags.Columns}×{tags.Rows} pixels, but holds {image.width}×{image.height}")
        image.tile = [image.tile[0]._replace(args=(image.mode, image.mode))]  # the samples as they are
        frame = np.asarray(image)
        yield convert_color_space(frame, "YBR_FULL", "RGB") if "YBR" in tags.PhotometricInterpretation else frame


def _bits(tags: Dataset, stream: _WholeReads) -> Iterator[Pixels]:
    """Unpack frames of single bits, which follow each other with no regard for the ends of bytes."""
    size = tags.Rows * tags.Columns
    spare = np.empty(0, np.uint8)
    for _ in range(frame_count(tags)):
        packed = np.frombuffer(stream.read((size - len(spare) + 7) // 8), np.uint8)
        bits = np.concatenate([spare, np.unpackbits(packed, bitorder="little")])
        spare = bits[size:]
        yield bits[:size].reshape(tags.Rows, tags.Columns)


def _grey_palette(tags: Dataset) -> Grey:
    """The grey level of each entry in the file's palette."""
    tags.pop("PixelPresentation", None)  # pydicom takes it for the mark of a supplemental palette
    entries = np.arange(2 ** min(tags.BitsAllocated, 16))
    colours = apply_color_lut(entries[None], tags)[..., :3]
    _, little = tags.original_encoding
    if not little and "RedPaletteColorLookupTableData" in tags:
        colours = colours.byteswap()  # pydicom reads the table as little-endian
    return np.ravel(to_grey(np.ascontiguousarray(to_8_bits(colours))))
