"""The work on one file: hash it and decode it, in one read. It touches no cache, so it can run anywhere."""

import hashlib
import io
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

from busdata.kinds import Files
from busdata.media.formats import companions
from busdata.media.pixels import Misfit, Unreadable
from busdata.sources.tree import Tree
from busdata.store.digests import digest

Facts = dict[str, Any]
Entries = dict[str, bytes]  # for the cache

SMALL_FILE = 2**22  # bytes; a larger one is streamed, and is a batch of its own


class Job(NamedTuple):
    """`scan(files, name, entries, *arguments)` gives a file's facts, and adds its larger results to the entries."""

    scan: Callable[..., Facts]
    name: str
    arguments: tuple[Any, ...] = ()
    context: str = ""  # all that the facts depend on besides the file's content
    beside: tuple[str, ...] = ()  # the other images that it reads

    def key(self, file_hash: str) -> str:
        return f"scan/{self.scan.__name__}/{file_hash}/{self.context}"


@dataclass
class Scan:
    file_hash: str | None = None
    facts: Facts = field(default_factory=dict)
    fault: str | None = None
    misfit: bool = False  # the fault is that a mask does not fit its image


def stamp_of(tree: Tree, name: str) -> list[Any] | None:
    with suppress(OSError, Unreadable):
        stamps = [tree.stamp(part) for part in (name, *companions(tree, name))]
        return stamps if all(stamps) else None
    return None


def is_small(tree: Tree, name: str) -> bool:
    with suppress(OSError):
        return tree.size(name) <= SMALL_FILE
    return True


def run_job(tree: Tree, job: Job, known: Container[str]) -> tuple[Scan, Entries]:
    """The facts are left empty if the cache has them."""
    scan, entries = Scan(), Entries()
    try:
        small = is_small(tree, job.name)
        before = None if small else stamp_of(tree, job.name)
        files: Files = _Loaded(tree, job.name, tree.read(job.name)) if small else tree
        scan.file_hash = content_hash(files, job.name)
        if job.key(scan.file_hash) not in known:
            scan.facts = job.scan(files, job.name, entries, *job.arguments)
        if before and before != stamp_of(tree, job.name):
            raise Unreadable("it changed while it was being read")
    except OSError as error:
        scan.fault = (error.strerror or str(error)).lower()
    except Unreadable as error:
        scan.fault, scan.misfit = str(error), isinstance(error, Misfit)
    return scan, {} if scan.fault else entries


def content_hash(files: Files, name: str) -> str:
    hashes = []
    for part in (name, *companions(files, name)):
        with files.open(part) as file:
            hashes.append(hashlib.file_digest(file, "sha256").hexdigest())  # type: ignore[call-overload]
    return hashes[0] if len(hashes) == 1 else digest("".join(hashes).encode())


@dataclass(frozen=True)
class _Loaded:
    """A tree with one file in memory, so that hashing and decoding it take one read."""

    tree: Tree
    name: str
    data: bytes

    @property
    def files(self) -> tuple[str, ...]:
        return self.tree.files

    def open(self, name: str) -> IO[bytes]:
        return io.BytesIO(self.data) if name == self.name else self.tree.open(name)
