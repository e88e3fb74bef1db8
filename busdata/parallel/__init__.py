"""Run one function over many items: on all cores, or on a cluster."""

import multiprocessing
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from busdata.parallel.cluster import ClusterError, current_cluster, on_cluster
from busdata.parallel.pool import CORES, Item, Result, Submit, local_pool, single_threaded_libraries
from busdata.parallel.progress import progress_bar

__all__ = ["CORES", "ClusterError", "current_cluster", "each", "on_cluster", "spread"]

AHEAD = 3  # batches in flight per core: keeps the cores fed and the memory bounded
WORTH_FORKING = 48  # items


def each(
    work: Callable[[Item], Result], items: Sequence[Item], title: str, *, batch: int = 8, pure: bool = False
) -> Iterator[Result]:
    """Yield `work(item)` in the order of `items`, with a progress bar on a terminal.

    Work that is `pure` has no effect but its result, and runs in forked processes on Linux: a job of many small
    array operations loses a third of its speed on two threads, and more on more. All other work runs on threads.
    """
    if not items:
        return
    fork = pure and len(items) >= WORTH_FORKING and sys.platform == "linux" and not _is_daemon()
    with single_threaded_libraries(), local_pool(work, fork) as submit:
        yield from _in_order(submit, items, title, batch, lambda: CORES)


def spread(
    work_for: Callable[[Sequence[Item]], Callable[[Item], Result]], items: Sequence[Item], title: str, *, batch: int
) -> Iterator[Result]:
    """As `each` for pure work, but within `on_cluster` it runs there.

    `work_for(items)` gives the work with just the data that those items need, since it is pickled with each batch.
    """
    if cluster := current_cluster():
        return _in_order(lambda some: cluster.submit(work_for(some), some), items, title, batch, cluster.cores)
    return each(work_for(items), items, title, batch=batch, pure=True)


def _in_order(
    submit: Submit[Item, Result], items: Sequence[Item], title: str, batch: int, cores: Callable[[], int]
) -> Iterator[Result]:
    started = (submit(items[start : start + batch]) for start in range(0, len(items), batch))
    pending = deque(islice(started, AHEAD * cores()))  # forks before the progress bar starts its thread
    with progress_bar(title, len(items)) as advance:
        while pending:
            results = pending.popleft()()
            pending.extend(islice(started, max(AHEAD * cores() - len(pending), 0)))
            advance(len(results))
            yield from results


def _is_daemon() -> bool:
    """A daemonic process, such as a data loader's, may not have children."""
    return multiprocessing.current_process().daemon
