"""Run one function over many items on all cores."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import Any, TypeVar

import cv2
import numpy as np
from threadpoolctl import ThreadpoolController

from busdata.errors import BusdataError

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
AHEAD = 3  # batches in flight per core: keeps the cores fed and the memory bounded
WORTH_FORKING = 48  # items

_inherited: list[Callable[[Any], Any]] = []  # in a forked worker, its work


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
    with _single_threaded_libraries(), _pool(work, fork) as submit:
        futures = (submit(items[start : start + batch]) for start in range(0, len(items), batch))
        pending = deque(islice(futures, AHEAD * CORES))  # forks before the progress bar starts its thread
        with _progress(title, len(items)) as advance:
            while pending:
                results = pending.popleft().result()
                pending.extend(islice(futures, 1))
                advance(len(results))
                yield from results


@contextmanager
def _pool(work: Callable[[Item], Result], fork: bool) -> Iterator[Callable[[Sequence[Item]], Future[list[Result]]]]:
    if not fork:
        with ThreadPoolExecutor(CORES) as threads:
            yield lambda items: threads.submit(list, map(work, items))
        return
    try:
        with ProcessPoolExecutor(CORES, multiprocessing.get_context("fork"), _inherit, (work,)) as processes:
            yield lambda items: processes.submit(_run_inherited, items)
    except BrokenExecutor as error:
        raise BusdataError("A worker process died, perhaps for lack of memory. Run the command again.") from error


def _inherit(work: Callable[[Any], Any]) -> None:
    def follow_parent() -> None:
        """A worker that outlived a killed parent would hold the workspace's lock for ever."""
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    _inherited.append(work)
    np.empty(2**24, np.uint8)  # once glibc has freed a block this large, it stops unmapping each frame's arrays
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()


def _run_inherited(items: Sequence[Any]) -> list[Any]:
    return list(map(_inherited[0], items))


def _is_daemon() -> bool:
    """A daemonic process, such as a data loader's, may not have children."""
    return multiprocessing.current_process().daemon


@contextmanager
def _progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda done: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task(escape(title), total=total)
        yield lambda done: progress.advance(task, done)


@contextmanager
def _single_threaded_libraries() -> Iterator[None]:
    """Their own threads would only compete with ours."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with _controller().limit(limits=1):
            yield
    finally:
        cv2.setNumThreads(before)


_controller = cache(ThreadpoolController)
