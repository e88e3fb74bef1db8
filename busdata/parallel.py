"""Run one function over many items on all cores."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import cv2
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
AHEAD = 4  # batches in flight per core: keeps the cores fed and the memory bounded


def each(work: Callable[[Item], Result], items: Sequence[Item], title: str, batch: int = 8) -> Iterator[Result]:
    """Yield `work(item)` in the order of `items`, with a progress bar on a terminal.

    Threads suffice, as decoders, OpenCV and NumPy release the interpreter lock.
    """
    if not items:
        return
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    progress = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    pending: deque[Future[list[Result]]] = deque()
    with progress, _single_threaded_libraries(), ThreadPoolExecutor(CORES) as pool:
        task = progress.add_task(title, total=len(items))
        for start in range(0, len(items), batch):
            pending.append(pool.submit(list, map(work, items[start : start + batch])))
            while len(pending) > (AHEAD * CORES if start + batch < len(items) else 0):
                results = pending.popleft().result()
                progress.advance(task, len(results))
                yield from results


@contextmanager
def _single_threaded_libraries() -> Iterator[None]:
    """Their own threads would only compete with ours."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        cv2.setNumThreads(before)
