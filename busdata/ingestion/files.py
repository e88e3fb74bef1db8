"""Scan a dataset's files, without decoding any content twice or reading a file that has not changed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from busdata.media.pixels import Unreadable
from busdata.parallel import each
from busdata.sources.tree import Tree
from busdata.store.cache import Cache
from busdata.store.digests import digest

Facts = dict[str, Any]
Entries = dict[str, bytes]  # for the cache


class Job(NamedTuple):
    """`scan` gives the facts of a file's content, adds larger results to the entries, or raises Unreadable."""

    scan: Callable[[bytes, Entries], Facts]
    name: str

    def key(self, file_hash: str) -> str:
        return f"scan/{self.scan.__name__}/{file_hash}"


@dataclass
class Scan:
    file_hash: str | None = None
    facts: Facts = field(default_factory=dict)
    fault: str | None = None


def scan_files(tree: Tree, jobs: Iterable[Job], cache: Cache, title: str) -> dict[Job, Scan]:
    scans, stamps = {}, {}
    for job in dict.fromkeys(jobs):
        stamp, last = tree.stamp(job.name), cache.recall(f"file/{tree.root}/{job.name}")
        facts = last and stamp == last["stamp"] and cache.recall(job.key(last["hash"]))
        if facts:
            scans[job] = Scan(last["hash"], facts)
        else:
            stamps[job] = stamp
    known, due = cache.keys("scan/") if stamps else set(), list(stamps)
    for job, (scan, entries) in zip(due, each(lambda job: _scan(tree, job, known), due, title, pure=True), strict=True):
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


def _scan(tree: Tree, job: Job, known: set[str]) -> tuple[Scan, Entries]:
    """The facts are left empty if the cache has them."""
    scan, entries = Scan(), Entries()
    try:
        data = tree.read(job.name)
        scan.file_hash = digest(data)
        if job.key(scan.file_hash) not in known:
            scan.facts = job.scan(data, entries)
    except OSError as error:
        scan.fault = str(error.strerror).lower()
    except Unreadable as error:
        scan.fault = str(error)
    return scan, entries
