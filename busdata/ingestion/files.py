"""Scan a dataset's files, without decoding any content twice or reading a file that has not changed."""

from collections.abc import Iterable

from busdata.ingestion.errands import run_on_cluster
from busdata.ingestion.jobs import Job, Scan, is_small, run_job, stamp_of
from busdata.parallel import current_cluster, each
from busdata.sources.tree import Tree
from busdata.store.cache import Cache

__all__ = ["Job", "scan_files"]


def scan_files(tree: Tree, jobs: Iterable[Job], cache: Cache, title: str) -> dict[Job, Scan]:
    scans, stamps = {}, {}
    for job in dict.fromkeys(jobs):
        stamp, last = stamp_of(tree, job.name), cache.recall(f"file/{tree.root}/{job.name}")
        facts = last and stamp == last["stamp"] and cache.recall(job.key(last["hash"]))
        if facts:
            scans[job] = Scan(last["hash"], facts)
        else:
            stamps[job] = stamp
    known, due = cache.keys("scan/") if stamps else set(), list(stamps)
    batch = 8 if all(is_small(tree, job.name) for job in due) else 1
    if current_cluster():
        results = run_on_cluster(tree, due, known, title, batch)
    else:
        results = each(lambda job: run_job(tree, job, known), due, title, batch=batch, pure=True)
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
