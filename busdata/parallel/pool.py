"""This machine's cores, as threads or as forked processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import cv2
import numpy as np
from threadpoolctl import ThreadpoolController

from busdata.errors import BusdataError

Item = TypeVar("Item")
Result = TypeVar("Result")
Submit = Callable[[Sequence[Item]], Callable[[], list[Result]]]  # starts a batch, and gives a way to wait for it

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_inherited: list[Callable[[Any], Any]] = []  # in a forked worker, its work


@contextmanager
def local_pool(work: Callable[[Item], Result], fork: bool) -> Iterator[Submit[Item, Result]]:
    """Open a pool of threads, or of forked processes, and give a function that submits a batch to it."""
    if not fork:
        with ThreadPoolExecutor(CORES) as threads:
            yield lambda items: threads.submit(list, map(work, items)).result
        return
    try:
        with ProcessPoolExecutor(CORES, multiprocessing.get_context("fork"), _inherit, (work,)) as processes:
            yield lambda items: processes.submit(_run_inherited, items).result
    except BrokenExecutor as error:
        raise BusdataError("A worker process died, perhaps for lack of memory. Run the command again.") from error


def _inherit(work: Callable[[Any], Any]) -> None:
    """Set up a forked worker."""

    def follow_parent() -> None:
        """Exit with the parent: a worker that outlived a killed one would hold the workspace's lock for ever."""
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    _inherited.append(work)
    np.empty(2**24, np.uint8)  # once glibc has freed a block this large, it stops unmapping each frame's arrays
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()


def _run_inherited(items: Sequence[Any]) -> list[Any]:
    return list(map(_inherited[0], items))


@contextmanager
def single_threaded_libraries() -> Iterator[None]:
    """Hold OpenCV and BLAS to one thread each, since their own threads would only compete with ours."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with _controller().limit(limits=1):
            yield
    finally:
        cv2.setNumThreads(before)


_controller = cache(ThreadpoolController)
