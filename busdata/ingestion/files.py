"""Scan a dataset's files, without decoding any content twice or reading a file that has not changed."""

import json
from collections.abc import Iterable, Iterator, Sequence

from busdata.ingestion.dask import run_on_cluster
from busdata.ingestion.jobs import Entries, Job, Scan, is_small, run_job, stamp_of
from busdata.parallel import current_cluster, each
from busdata.sources.tree import Tree
from busdata.store.cache import Cache

__all__ = ["Job", "scan_files"]


def scan_files(tree: Tree, jobs: Iterable[Job], cache: Cache, title: str) -> dict[Job, Scan]:
    """Facts are cached by content, and again by path, so that an unchanged file costs one look-up."""
    scans, stamps, distinct = {}, {}, dict.fromkeys(jobs)
    for job, last in zip(distinct, cache.recall_each(_path_key(tree, job) for job in distinct), strict=True):
        stamp = stamp_of(tree, job.name)
        if last and stamp == last["stamp"]:
            scans[job] = Scan(last["hash"], last["facts"])
        else:
            stamps[job] = stamp
    for job, (scan, entries) in zip(stamps, _run(tree, list(stamps), cache, title), strict=True):
        for key, value in entries.items():
            cache[key] = value
        if scan.file_hash and not scan.fault:
            if scan.facts:
                cache.remember(job.key(scan.file_hash), scan.facts)
            else:
                scan.facts = json.loads(cache[job.key(scan.file_hash)])
        scans[job] = scan
    # Written together they lie together. Among the fingerprints, each would cost the next run a page from the disk.
    for job, stamp in stamps.items():
        if stamp and (scan := scans[job]).facts and not scan.fault:
            cache.remember(_path_key(tree, job), {"stamp": stamp, "hash": scan.file_hash, "facts": scan.facts})
    return scans


def _path_key(tree: Tree, job: Job) -> str:
    return f"file/{tree.root}/{job.name}/{job.scan.__name__}/{job.context}"


def _run(tree: Tree, jobs: Sequence[Job], cache: Cache, title: str) -> Iterator[tuple[Scan, Entries]]:
    known = cache.keys("scan/") if jobs else set()
    batch = 8 if all(is_small(tree, job.name) for job in jobs) else 1
    if current_cluster():
        return run_on_cluster(tree, jobs, known, title, batch)
    return each(lambda job: run_job(tree, job, known), jobs, title, batch=batch, pure=True)
