"""Stream a volume's voxels, which NRRD, NIfTI and MetaImage all keep after a header or in a file beside it."""

import bz2
import io
import math
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any, Literal, cast

import numpy as np
from isal import igzip, isal_zlib

from busdata.kinds import Files
from busdata.media.pixels import MOST_VOXELS, Pixels, Unreadable, decoding
from busdata.media.stack import Shape

Encoding = Literal["raw", "gzip", "zlib", "bzip2", "text"]

MOST_HEADER_BYTES = 32_000_000  # tracked sweeps keep a few lines for each frame in theirs
AT_THE_END = -1  # as `skip`: the voxels are the file's last bytes


@dataclass(frozen=True)
class Voxels:
    """Where a volume's voxels are, and how they are encoded."""

    files: Files
    name: str
    shape: Shape
    dtype: np.dtype[Any]
    encoding: Encoding
    channels: int = 1  # of each voxel, side by side
    start: int = 0  # in the file
    lines: int = 0  # to pass over from there
    skip: int = 0  # bytes to pass over after that, once unpacked

    def __post_init__(self) -> None:
        if not 0 < math.prod(self.shape) * self.channels <= MOST_VOXELS:
            sizes = list(self.shape[::-1])
            if self.channels != 1:
                sizes.insert(0, self.channels)
            size = "×".join(map(str, sizes))
            raise Unreadable(f"it claims {size} voxels, and the limit is from 1 to {MOST_VOXELS:,}")

    def read(self) -> Iterator[Pixels]:
        """Yield the frames one at a time, and check that the file holds exactly as many."""
        shape = (*self.shape[1:], self.channels) if self.channels > 1 else self.shape[1:]
        size = math.prod(shape)
        with self.files.open(self.name) as file, decoding():
            stream = self._unpacked(file)
            words = _words(stream)
            for index in range(self.shape[0]):
                if self.encoding == "text":
                    values = np.array(list(islice(words, size)), float).astype(self.dtype)
                else:
                    data = stream.read(size * self.dtype.itemsize)
                    values = np.frombuffer(data, self.dtype, len(data) // self.dtype.itemsize)
                if values.size < size:
                    raise Unreadable(f"it is cut short: it holds {index} of its {self.shape[0]} frames")
                yield values.reshape(shape).astype(self.dtype.newbyteorder("="), copy=False)
            if stream.read(size).strip(b"\0 \t\r\n"):  # reaching the end also tests the checksum
                raise Unreadable("it is damaged: it holds more voxels than its header says")

    def _unpacked(self, file: IO[bytes]) -> IO[bytes]:
        """Give a decompressed stream that stands at the first voxel."""
        if self.skip == AT_THE_END and self.encoding == "raw":
            length = math.prod(self.shape) * self.channels * self.dtype.itemsize
            end = file.seek(0, io.SEEK_END)
            file.seek(max(end - length, self.start))
            return file
        if min(self.skip, self.lines) < 0 or self.skip + self.lines > MOST_HEADER_BYTES:
            raise Unreadable(f"it claims {self.skip} bytes before its voxels; the limit is {MOST_HEADER_BYTES:,}")
        file.seek(self.start)
        for _ in range(self.lines):
            file.readline(MOST_HEADER_BYTES)
        stream = unpack(file, self.encoding)
        stream.read(self.skip)
        return stream


def _words(stream: IO[bytes]) -> Iterator[bytes]:
    for line in stream:
        yield from line.replace(b",", b" ").split()


def unpack(file: IO[bytes], encoding: Encoding) -> IO[bytes]:
    if encoding == "gzip":
        return cast(IO[bytes], igzip.IGzipFile(fileobj=file, mode="rb"))  # type: ignore[no-untyped-call]
    if encoding == "bzip2":
        return bz2.BZ2File(file)
    if encoding == "zlib":
        return io.BufferedReader(_Inflated(file))
    return file


class _Inflated(io.RawIOBase):
    """A zlib stream as a file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._inflater = isal_zlib.decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data and not self._inflater.eof:
            packed = self._inflater.unconsumed_tail or self._file.read(1 << 16)
            data = self._inflater.decompress(packed, len(buffer))
            if not (data or packed or self._inflater.eof):
                raise EOFError("the compressed data ends early")
        buffer[: len(data)] = data
        return len(data)


def header_lines(file: IO[bytes]) -> Iterator[str]:
    while line := file.readline(MOST_HEADER_BYTES):
        if file.tell() >= MOST_HEADER_BYTES:
            raise Unreadable(f"its header does not end within the limit of {MOST_HEADER_BYTES:,} bytes")
        yield line.decode(errors="replace").strip()


def detached(files: Files, header: str, named: str) -> str:
    """Find the file of voxels that a header names, which must be one of the dataset's."""
    if named.startswith("LIST") or ("%" in named and len(named.split()) > 3):
        raise Unreadable("its voxels are spread over a list of files; save the volume as one file")
    name = posixpath.normpath(posixpath.join(posixpath.dirname(header), named.replace("\\", "/")))
    if name not in files.files:
        raise Unreadable(f"its voxels are in {named}, which is not among the dataset's files")
    return name


def shape_of(sizes: list[int]) -> Shape:
    """Turn sizes, the fastest first, into a shape. A picture has one frame; a sequence of them may have four axes."""
    columns, rows, *others = sizes
    if sum(size != 1 for size in others) > 1:
        raise Unreadable(f"it holds several volumes ({'×'.join(map(str, sizes))}); save each as a file of its own")
    return math.prod(others), rows, columns
