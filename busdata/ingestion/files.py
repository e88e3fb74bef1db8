"""Scan a dataset's files, without decoding any content twice or reading a file that has not changed."""

import hashlib
import io
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

from busdata.media.clip import Files
from busdata.media.formats import companions
from busdata.media.pixels import Misfit, Unreadable
from busdata.parallel import each
from busdata.sources.tree import Tree
from busdata.store.cache import Cache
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

    def key(self, file_hash: str) -> str:
        return f"scan/{self.scan.__name__}/{file_hash}/{self.context}"


@dataclass
class Scan:
    file_hash: str | None = None
    facts: Facts = field(default_factory=dict)
    fault: str | None = None
    misfit: bool = False  # the fault is that a mask does not fit its image


def scan_files(tree: Tree, jobs: Iterable[Job], cache: Cache, title: str) -> dict[Job, Scan]:
    scans, stamps = {}, {}
    for job in dict.fromkeys(jobs):
        stamp, last = _stamp(tree, job.name), cache.recall(f"file/{tree.root}/{job.name}")
        facts = last and stamp == last["stamp"] and cache.recall(job.key(last["hash"]))
        if facts:
            scans[job] = Scan(last["hash"], facts)
        else:
            stamps[job] = stamp
    known, due = cache.keys("scan/") if stamps else set(), list(stamps)
    batch = 8 if all(_is_small(tree, job.name) for job in due) else 1
    results = each(lambda job: _scan(tree, job, known), due, title, batch=batch, pure=True)
    for job, (scan, entries) in zip(due, results, strict=True):
        for key, value in entries.items():
            cache[key] = value
        if scan.file_hash and not scan.fault:
            if scan.facts:
                cache.remember(job.key(scan.file_hash), scan.facts)
            else:
                scan.facts = cache.recall(job.key(scan.file_hash))
            if stamps[job]:
                cache.remember(f"file/{tree.root}/{job.name}", {"stamp": stamps[job], "hash": scan.file_hash})
        scans[job] = scan
    return scans


def _stamp(tree: Tree, name: str) -> list[Any] | None:
    with suppress(OSError, Unreadable):
        stamps = [tree.stamp(part) for part in (name, *companions(tree, name))]
        return stamps if all(stamps) else None
    return None


def _is_small(tree: Tree, name: str) -> bool:
    with suppress(OSError):
        return tree.size(name) <= SMALL_FILE
    return True


def _scan(tree: Tree, job: Job, known: set[str]) -> tuple[Scan, Entries]:
    """The facts are left empty if the cache has them."""
    scan, entries = Scan(), Entries()
    try:
        small = _is_small(tree, job.name)
        before = None if small else _stamp(tree, job.name)
        files: Files = _Loaded(tree, job.name, tree.read(job.name)) if small else tree
        scan.file_hash = _content_hash(files, job.name)
        if job.key(scan.file_hash) not in known:
            scan.facts = job.scan(files, job.name, entries, *job.arguments)
        if before and before != _stamp(tree, job.name):
            raise Unreadable("it changed while it was being read")
    except OSError as error:
        scan.fault = (error.strerror or str(error)).lower()
    except Unreadable as error:
        scan.fault, scan.misfit = str(error), isinstance(error, Misfit)
    return scan, {} if scan.fault else entries


def _content_hash(files: Files, name: str) -> str:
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
