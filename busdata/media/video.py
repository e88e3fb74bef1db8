"""Read MP4, MOV, AVI and Matroska videos, through OpenCV's FFmpeg."""

import io
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import cv2

from busdata.kinds import Files
from busdata.media.pixels import MOST_FRAMES, Pixels, Unreadable, decoding, require_sane_size

FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip")
MATROSKA = b"\x1a\x45\xdf\xa3"
REORDERED = 4  # the last frames of an AVI may come without a time, where the codec reorders them
RETRIES = 300  # frames tried after one that fails: more than lie between two key frames


def read_video(files: Files, name: str) -> Iterator[Pixels]:
    """Yield a video's frames in RGB. Raises Unreadable for one that is cut short or damaged."""
    with files.open(name) as file, decoding():
        length = file.seek(0, io.SEEK_END)
        claimed = _claimed_length(file, length)
        if claimed > length:
            raise Unreadable(f"it is cut short: it has {length:,} of its {claimed:,} bytes")
        file.seek(max(length - 512, 0))
        blank_end = not any(file.read())  # as a download leaves a file that it reserved and never filled
        file.seek(0)
        avi = file.read(4) == b"RIFF"
        file.seek(0)
        with _capture(file) as capture:
            yield from _frames(capture, blank_end, avi)


def _frames(capture: cv2.VideoCapture, blank_end: bool, avi: bool) -> Iterator[Pixels]:
    """Decode the frames, and check that none is missing.

    A sound video may show fewer frames than it counts: an MP4 when trimmed, an AVI where frames were dropped.
    """
    stated = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    require_sane_size(int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)), int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)))
    count = 0
    seconds = 0.0
    while True:
        _, frame = capture.read()
        if frame is None:
            break
        count += 1
        if count > MOST_FRAMES:
            raise Unreadable(f"it has more frames than the limit of {MOST_FRAMES:,}")
        seconds = max(seconds, capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
        yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB, frame)
    if not count:
        raise Unreadable("no frame of it can be decoded: it is damaged, or its codec is missing. Save it as H.264")
    ends_early = avi and seconds * capture.get(cv2.CAP_PROP_FPS) + REORDERED < stated  # dropped frames still take time
    if count < stated and (blank_end or ends_early or any(capture.grab() for _ in range(RETRIES))):
        raise Unreadable(f"it is cut short or damaged after {count} of its {stated} frames")


def quieten_ffmpeg() -> None:
    """Keep FFmpeg and OpenCV from logging. OpenCV reads the level once, when it first opens or writes a video."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


@contextmanager
def _capture(file: IO[bytes]) -> Iterator[cv2.VideoCapture]:
    quieten_ffmpeg()
    stream: Any = _Forgiving(file)  # must outlive the capture, which would free it without the interpreter lock
    capture = cv2.VideoCapture(stream, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    try:
        if not capture.isOpened():
            raise Unreadable("it holds no video, is damaged, or its codec is missing. Save it as H.264")
        yield capture
    finally:
        capture.release()


class _Forgiving(io.BufferedIOBase):
    """A stream that reports failures as C does, since an exception inside FFmpeg's call would end the process."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read(self, size: int | None = -1) -> bytes:
        try:
            return self._file.read(-1 if size is None else size)
        except Exception:
            return b""

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        try:
            return self._file.seek(offset, whence)
        except Exception:
            return -1


def _claimed_length(file: IO[bytes], length: int) -> int:
    """Find where the container's outermost chunks end. FFmpeg would play a shorter file without complaint."""
    file.seek(0)
    start = file.read(16)
    if start[:4] == MATROSKA:
        measure = _matroska_element
    elif start[:4] == b"RIFF":
        measure = _riff_chunk
    elif start[4:8] in FIRST_BOXES:
        measure = _mp4_box
    else:
        raise Unreadable("it is not an MP4, MOV, AVI or Matroska video" if start else "the file is empty")
    end = 0
    while end < length:
        size = measure(start.ljust(16, b"\0"))
        if not size:
            break
        end += size
        file.seek(min(end, length))
        start = file.read(16)
    return end


def _mp4_box(start: bytes) -> int:
    size, kind, long_size = struct.unpack(">I4sQ", start)
    if kind not in (*FIRST_BOXES, b"moof", b"uuid", b"sidx", b"meta"):
        return 0
    return int(long_size if size == 1 else size)


def _riff_chunk(start: bytes) -> int:
    size = int.from_bytes(start[4:8], "little")
    return 8 + size if start[:4] == b"RIFF" and size != 0xFFFFFFFF else 0


def _matroska_element(start: bytes) -> int:
    """Measure the element that begins with `start`, or give 0.

    A size has as many bytes as its first has leading zeros, and one more. All ones mean that it is unknown.
    """
    if start[:4] not in (MATROSKA, b"\x18\x53\x80\x67"):
        return 0
    width = 9 - start[4].bit_length()
    unknown = (1 << 7 * width) - 1
    size = int.from_bytes(start[4 : 4 + width]) & unknown
    return 0 if size == unknown else 4 + width + size
