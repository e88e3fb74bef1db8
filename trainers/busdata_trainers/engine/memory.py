"""Make a lack of memory an error that can be reported. Linux would otherwise grant it, then kill the process."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import psutil


@contextmanager
def within_free_memory() -> Iterator[None]:
    """For the CPU alone: CUDA reserves far more addresses than it uses."""
    if sys.platform != "linux":
        yield
        return
    process = psutil.Process()
    before = process.rlimit(psutil.RLIMIT_DATA)
    most = process.memory_info().data + psutil.virtual_memory().available + psutil.swap_memory().free
    process.rlimit(psutil.RLIMIT_DATA, (most if before[0] == psutil.RLIM_INFINITY else before[0], before[1]))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_DATA, before)
