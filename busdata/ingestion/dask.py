"""Run jobs on a Dask cluster, whose workers open the files themselves and may not see what this machine sees.

This machine hashes every file, and takes a worker's facts only for that very content. Only it calls a file unreadable.
"""

from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from busdata.errors import BusdataError
from busdata.ingestion.scan import Entries, Job, Scan, content_hash, run_job
from busdata.media.formats import companions
from busdata.parallel import ClusterError, each, spread
from busdata.sources.tree import Tree

LONGER = 4  # times a local batch, since each costs a round trip to the scheduler


class RemoteJob(NamedTuple):
    """All that a worker is told about a job."""

    root: str
    files: tuple[str, ...]  # just those that the job reads
    job: Job
    hashes: dict[str, str]  # of its file and those beside it

    @property
    def file_hash(self) -> str:
        return self.hashes[self.job.name]


def run_on_cluster(
    tree: Tree, jobs: Sequence[Job], known: Container[str], title: str, batch: int
) -> Iterator[tuple[Scan, Entries]]:
    """Yield what `run_job` gives for each job. Only those whose facts are not `known` go to the workers."""
    remote_jobs = list(each(lambda job: _remote_job(tree, job), jobs, "Hashing", batch=batch))
    due = {}
    for remote in remote_jobs:
        if remote and remote.job.key(remote.file_hash) not in known:
            due[remote.job] = remote
    answers = spread(lambda _: _run_on_worker, list(due.values()), title, batch=batch * LONGER if batch > 1 else 1)
    for job, remote in zip(jobs, remote_jobs, strict=True):
        if remote is None:
            yield run_job(tree, job, known)
        elif job in due:
            scan, entries = next(answers)
            if scan.fault:
                scan = _confirm_fault(tree, job, scan.fault)
            yield scan, entries
        else:
            yield Scan(remote.file_hash), {}
    next(answers, None)  # ends the progress bar


def _remote_job(tree: Tree, job: Job) -> RemoteJob | None:
    """Hash a job's files for a worker. None if this machine cannot open one of them."""
    names = (job.name, *job.beside)
    try:
        hashes = {name: content_hash(tree, name) for name in names}
    except OSError:
        return None
    files = set(names)
    for name in names:
        files.update(companions(tree, name))
    return RemoteJob(str(tree.root), tuple(sorted(files)), job, hashes)


def _run_on_worker(remote: RemoteJob) -> tuple[Scan, Entries]:
    """Run a job, and check that the worker saw the same content as this machine."""
    tree = Tree(Path(remote.root), remote.files)
    try:
        scan, entries = run_job(tree, remote.job, ())
    except BusdataError as error:  # as from its own, damaged copy of a zip file
        raise ClusterError(f"On a worker, though not on this machine: {error}") from None
    for name, expected in remote.hashes.items():
        try:
            seen = scan.file_hash if name == remote.job.name and scan.file_hash else content_hash(tree, name)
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


def _confirm_fault(tree: Tree, job: Job, fault: str) -> Scan:
    """Read here a file that a worker could not. If that succeeds, the fault is the cluster's."""
    scan, _ = run_job(tree, job, ())
    if not scan.fault:
        raise ClusterError(
            f"A worker cannot read {tree.path(job.name)} ({fault}), though this machine can. "
            "Install the same packages on every machine, and check the workers' memory and storage."
        )
    return scan
