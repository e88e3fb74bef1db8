"""Read the members of a zip file in place."""

import errno
import io
import struct
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from busdata.errors import BusdataError

_LOCAL_HEADER = struct.Struct("<4s22xHH")  # the signature, and the lengths of the name and of the extra field
_ENCRYPTED = 0x1
MOST_INFLATED = 2**30  # bytes of one member in memory: a megabyte can inflate to that. Volumes and videos are streamed


class Archive:
    """A zip file's directory.

    Every open member has a handle of its own, so threads and forked workers share no position and no lock.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.members: dict[str, zipfile.ZipInfo] = {}
        for member in _directory(path):
            name = _name(path, member)
            if name:
                first = self.members.setdefault(name, member)
                if (first.CRC, first.file_size) != (member.CRC, member.file_size):
                    raise BusdataError(f"{path} holds two different files named {name}. Unpack it, and keep one.")

    def member(self, name: str) -> zipfile.ZipInfo:
        if name not in self.members:
            raise FileNotFoundError(errno.ENOENT, "No such file in the archive", str(self.path / name))
        return self.members[name]

    def open(self, name: str) -> IO[bytes]:
        member = self.member(name)
        shown = str(self.path / name)
        if member.flag_bits & _ENCRYPTED:
            raise OSError(errno.EACCES, "Encrypted in the archive, which must be unpacked with its password", shown)
        with _as_os_error(shown), ExitStack() as on_failure:
            file = on_failure.enter_context(self.path.open("rb"))
            file.seek(member.header_offset)
            signature, *lengths = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
            if signature != b"PK\x03\x04":
                raise zipfile.BadZipFile("no header")
            file.seek(sum(lengths), io.SEEK_CUR)
            stream = zipfile.ZipExtFile(file, "r", member, close_fileobj=True)
            on_failure.pop_all()
        return io.BufferedReader(_Member(stream, member.file_size, shown))


class _Member(io.RawIOBase):
    """An open member. It seeks only when it reads, since asking a compressed stream for its end inflates it all."""

    def __init__(self, stream: zipfile.ZipExtFile, size: int, name: str) -> None:
        self.name = name
        self._stream = stream
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = (0, self._position, self._size)  # of SEEK_SET, SEEK_CUR and SEEK_END
        self._position = max(0, origins[whence] + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        if self._size > MOST_INFLATED:
            raise OSError(errno.EFBIG, "Too large to be read in the archive, which must be unpacked", self.name)
        return self._read(self._size + 1)  # with no limit, zipfile inflates past the stated size

    def close(self) -> None:
        self._stream.close()
        super().close()

    def _read(self, size: int) -> bytes:
        with _as_os_error(self.name):
            if self._stream.tell() != self._position:
                self._stream.seek(self._position)
            data = self._stream.read(size)
        self._position += len(data)
        return data


@contextmanager
def _as_os_error(name: str) -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        cause = "Compressed by a method that is not read, so the archive must be unpacked"
        raise OSError(errno.ENOTSUP, cause, name) from error
    except Exception as error:  # zipfile, struct and each decompressor raise their own
        raise OSError(errno.EIO, f"Damaged in the archive ({str(error) or 'cut short'})", name) from error


def _directory(path: Path) -> list[zipfile.ZipInfo]:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError, struct.error) as error:
        raise BusdataError(
            f"{path} is damaged, cut short or not a zip file. Download it again, or unpack it and give the folder."
        ) from error


def _name(path: Path, member: zipfile.ZipInfo) -> str:
    """The member's POSIX name below the archive; empty for a folder."""
    written = member.filename.replace("\\", "/")
    parts = [part for part in written.split("/") if part not in ("", ".")]
    if ".." in parts:
        raise BusdataError(f"{path} holds {written}, which leads out of the archive. Pack the folder again.")
    return "" if written.endswith("/") else "/".join(parts)
