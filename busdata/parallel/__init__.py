"""Run one function over many items: on all cores or on a cluster, with a progress bar on a terminal."""

import multiprocessing
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

from busdata.parallel.cluster import ClusterError, current_cluster, on_cluster
from busdata.parallel.pool import CORES, Item, Result, Submit, local_pool, single_threaded_libraries

__all__ = ["CORES", "ClusterError", "current_cluster", "each", "on_cluster", "spread", "tracked"]

AHEAD = 3  # batches in flight per core: keeps the cores fed and the memory bounded
WORTH_FORKING = 4  # batches


def each(
    work: Callable[[Item], Result], items: Sequence[Item], title: str, *, batch: int = 8, pure: bool = False
) -> Iterator[Result]:
    """Yield `work(item)` in the order of `items`, with a progress bar on a terminal.

    Work that is `pure` has no effect but its result, and runs in forked processes on Linux: a job of many small
    array operations loses a third of its speed on two threads, and more on more. All other work runs on threads.
    """
    if not items:
        return
    fork = pure and len(items) >= WORTH_FORKING * batch and sys.platform == "linux" and not _is_daemon()
    with single_threaded_libraries(), local_pool(work, fork) as submit:
        yield from _in_order(submit, items, title, batch, lambda: CORES)


def spread(
    work_for: Callable[[Sequence[Item]], Callable[[Item], Result]], items: Sequence[Item], title: str, *, batch: int
) -> Iterator[Result]:
    """Run pure work as `each` does, but on the cluster if called within `on_cluster`.

    `work_for(items)` gives the work with just the data that those items need, since it is pickled with each batch.
    """
    cluster = current_cluster()
    if cluster:
        return _in_order(lambda some: cluster.submit(work_for(some), some), items, title, batch, cluster.cores)
    return each(work_for(items), items, title, batch=batch, pure=True)


def tracked(items: Iterable[Item], title: str, total: int | None) -> Iterator[Item]:
    """Yield `items` one by one, with a progress bar on a terminal."""
    with _progress_bar(title, total) as advance:
        for item in items:
            yield item
            advance(1)


def _in_order(
    submit: Submit[Item, Result], items: Sequence[Item], title: str, batch: int, cores: Callable[[], int]
) -> Iterator[Result]:
    """Keep a few batches running for each core, and yield their results in order."""
    started = (submit(items[start : start + batch]) for start in range(0, len(items), batch))
    pending = deque(islice(started, AHEAD * cores()))  # forks before the progress bar starts its thread
    with _progress_bar(title, len(items)) as advance:
        while pending:
            wait = pending.popleft()
            results = wait()
            pending.extend(islice(started, max(AHEAD * cores() - len(pending), 0)))
            advance(len(results))
            yield from results


@contextmanager
def _progress_bar(title: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Show a bar on a terminal, and give a function that advances it. Elsewhere Rich is not even imported."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda done: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(title), total=total)
        yield lambda done: bar.advance(task, done)


def _is_daemon() -> bool:
    """Whether this process is daemonic, as a data loader's is, and so may not have children."""
    return multiprocessing.current_process().daemon
