"""Jobs for a cluster's workers, which open the files themselves and may not see what this machine sees.

This machine hashes every file, and takes a worker's facts only for that very content. Only it calls a file unreadable.
"""

from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from busdata.errors import BusdataError
from busdata.ingestion.jobs import Entries, Job, Scan, content_hash, run_job
from busdata.media.formats import companions
from busdata.parallel import ClusterError, each, spread
from busdata.sources.tree import Tree

LONGER = 4  # times a local batch, since each costs a round trip to the scheduler


class Errand(NamedTuple):
    """All that a worker is told about a job."""

    root: str
    files: tuple[str, ...]  # just those that the job reads
    job: Job
    hashes: dict[str, str]  # of its file and those beside it


def run_on_cluster(
    tree: Tree, jobs: Sequence[Job], known: Container[str], title: str, batch: int
) -> Iterator[tuple[Scan, Entries]]:
    """What `run_job` gives for each job."""
    errands = list(each(lambda job: _errand(tree, job), jobs, "Hashing", batch=batch))
    due = {one.job: one for one in errands if one and one.job.key(one.hashes[one.job.name]) not in known}
    answers = spread(lambda _: _run, list(due.values()), title, batch=batch * LONGER if batch > 1 else 1)
    for job, errand in zip(jobs, errands, strict=True):
        if errand is None:
            yield run_job(tree, job, known)
        elif job in due:
            scan, entries = next(answers)
            yield (_confirmed(tree, job, scan.fault) if scan.fault else scan), entries
        else:
            yield Scan(errand.hashes[job.name]), {}
    next(answers, None)  # ends the progress bar


def _errand(tree: Tree, job: Job) -> Errand | None:
    """None if this machine cannot open one of the files."""
    names = (job.name, *job.beside)
    try:
        hashes = {name: content_hash(tree, name) for name in names}
    except OSError:
        return None
    files = {part for name in names for part in (name, *companions(tree, name))}
    return Errand(str(tree.root), tuple(sorted(files)), job, hashes)


def _run(errand: Errand) -> tuple[Scan, Entries]:
    """On a worker."""
    tree = Tree(Path(errand.root), errand.files)
    try:
        scan, entries = run_job(tree, errand.job, ())
    except BusdataError as error:  # as from its own, damaged copy of a zip file
        raise ClusterError(f"On a worker, though not on this machine: {error}") from None
    for name, expected in errand.hashes.items():
        try:
            seen = (name == errand.job.name and scan.file_hash) or content_hash(tree, name)
        except OSError as error:
            raise ClusterError(
                f"A worker cannot open {name} in {tree.root}: {error.strerror or error}. "
                "Give every worker the data at that same path, or leave out --scheduler."
            ) from None
        if seen != expected:
            raise ClusterError(
                f"A worker sees other content in {tree.path(name)} than this machine did. Give every worker the same "
                "data at that path, and keep it unchanged while the command runs."
            )
    return scan, entries


def _confirmed(tree: Tree, job: Job, fault: str) -> Scan:
    scan, _ = run_job(tree, job, ())
    if not scan.fault:
        raise ClusterError(
            f"A worker cannot read {tree.path(job.name)} ({fault}), though this machine can. "
            "Install the same packages on every machine, and check the workers' memory and storage."
        )
    return scan
