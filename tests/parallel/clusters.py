"""A real Dask scheduler and its workers, each in a process of its own and listening on loopback alone."""

import asyncio
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import dask
from distributed import Scheduler, Worker

LOOPBACK = {"host": "127.0.0.1", "port": 0, "dashboard": False, "dashboard_address": "127.0.0.1:0"}


@contextmanager
def started(scratch, *scheduler):
    """A scheduler, or a worker if a scheduler's address is given."""
    command = [sys.executable, "-m", "tests.parallel.clusters", str(scratch), *scheduler]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[2]) as process:
        try:
            yield process
        finally:
            process.kill()


def address_of(process):
    """Waits until it has started."""
    address = process.stdout.readline().strip()
    assert address.startswith("tcp://127.0.0.1:")
    return address


async def serve(scratch, scheduler=None):
    dask.config.set({"temporary-directory": scratch})
    if scheduler:
        server = Worker(scheduler, nthreads=1, death_timeout=60, **LOOPBACK)
    else:
        server = Scheduler(idle_timeout=600, **LOOPBACK)
    async with server:
        print(server.address, flush=True)
        await server.finished()


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
