"""A Dask cluster in place of this machine's cores. Dask is imported only when a scheduler is named."""

import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import cv2
import numpy as np
import PIL

import busdata
from busdata.errors import BusdataError
from busdata.parallel.pool import Item, Result, single_threaded_libraries
from busdata.store.cache import REVISION

COUNT_SECONDS = 1.0  # between counts of the workers, which may come and go


class ClusterError(BusdataError):
    """A fault of the cluster, which says nothing about the data."""


class Cluster:
    """A connection to a Dask scheduler. `patience` is how many seconds it may be silent, or without workers."""

    def __init__(self, client: Any, address: str, patience: float) -> None:
        self._client = client
        self._address = address
        self._patience = patience
        self._cores = 0
        self._counted = 0.0  # when the cores were last counted

    def cores(self) -> int:
        """Count the threads of all workers, waiting until there is at least one."""
        deadline = time.monotonic() + self._patience
        while not self._cores or time.monotonic() - self._counted > COUNT_SECONDS:
            with self._explained():
                self._cores = sum(self._client.nthreads(callback_timeout=self._patience).values())
            self._counted = time.monotonic()
            if not self._cores and self._counted > deadline:
                raise ClusterError(
                    f"The cluster at {self._address} has had no workers for {self._patience:g} s. "
                    f"Start some with dask worker {self._address}, then run the command again."
                )
            if not self._cores:
                time.sleep(COUNT_SECONDS / 10)
        return self._cores

    def require_same_software(self) -> None:
        """Check the versions on the workers that are there. One that joins later is checked with each batch."""
        self.cores()
        with self._explained():
            # A worker that has just died answers with a connection's error, and is of no concern.
            for answer in self._client.run(_require_software, _software(), on_error="return").values():
                if answer is not None and not isinstance(answer, OSError):
                    raise answer

    def submit(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Callable[[], list[Result]]:
        """Start a batch, and give a way to wait for it. The scheduler hands a lost worker's batches to another."""
        with self._explained():
            future = self._client.submit(_run, _software(), pickle.dumps((work, items)), pure=False)
        return lambda: self._wait(future)

    def _wait(self, future: Any) -> list[Any]:
        """Wait for a batch. Dask would wait for ever without workers, so they are counted at growing intervals."""
        seconds = COUNT_SECONDS
        with self._explained():
            while True:
                try:
                    results: list[Any] = pickle.loads(future.result(seconds))
                except TimeoutError:
                    if future.status == "error":
                        raise
                    self.cores()
                    seconds *= 2
                else:
                    future.release()  # frees the worker's copy without waiting for the garbage collector
                    return results

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turn any failure into a ClusterError that says what to check."""
        try:
            yield
        except BusdataError:
            raise
        except Exception as error:  # Dask raises its own, the network's, and whatever a worker raised
            raise ClusterError(
                f"The cluster at {self._address} failed ({_cause(error)}). Check that its scheduler and workers are "
                f"running with busdata {busdata.__version__} and enough memory, then run the command again."
            ) from error


_current: ContextVar[Cluster | None] = ContextVar("cluster", default=None)


def current_cluster() -> Cluster | None:
    return _current.get()


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Run the work that is `spread` within this block on the scheduler at `address`, if one is given."""
    if address is None:
        yield
        return
    client, patience = _connect(address)
    cluster = Cluster(client, address, patience)
    token = _current.set(cluster)
    try:
        cluster.require_same_software()
        yield
    finally:
        _current.reset(token)
        with suppress(OSError):
            client.close()


def _connect(address: str) -> tuple[Any, float]:
    try:
        import dask
        from distributed import Client
    except ImportError as error:
        raise ClusterError("--scheduler needs Dask. Install it with pip install 'busdata[cluster]'.") from error
    patience = dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    try:
        with ThreadPoolExecutor(1) as thread:  # a notebook's own thread already has an event loop
            thread.submit(_greet, address, patience).result()
        return Client(address, timeout=patience, set_as_default=False), patience
    except Exception as error:  # a malformed address, silence, or an answer from some other server
        raise ClusterError(
            f"No Dask scheduler answers at '{address}' ({_cause(error)}). "
            "Give the address that dask scheduler printed, as tcp://HOST:PORT."
        ) from error


def _greet(address: str, patience: float) -> None:
    """Check that a scheduler answers. A client would wait for ever on a server that accepts and says nothing."""
    import asyncio

    from distributed import Security
    from distributed.comm import connect

    async def call() -> None:
        comm = await connect(address, timeout=patience, **Security().get_connection_args("client"))
        await comm.close()

    asyncio.run(asyncio.wait_for(call(), patience))


def _cause(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    first_sentence = first_line.partition(". ")[0].rstrip(".")
    return first_sentence or type(error).__name__


def _software() -> dict[str, str]:
    """The versions that a result depends on. Another decoder could give a file other pixels."""
    libraries = {"NumPy": np.__version__, "OpenCV": cv2.__version__, "Pillow": PIL.__version__}
    return {"busdata": f"{busdata.__version__} (revision {REVISION})", **libraries}


def _require_software(wanted: dict[str, str]) -> None:
    for name, version in _software().items():
        if version != wanted.get(name):
            raise ClusterError(
                f"A worker has {name} {version} but this machine has {wanted.get(name)}, so their results could "
                "differ. Install the same version on every machine, and restart the workers."
            )


def _run(software: dict[str, str], batch: bytes) -> bytes:
    """Run a batch on a worker. It stays packed until it is known to mean the same here."""
    _require_software(software)
    work, items = pickle.loads(batch)
    with single_threaded_libraries():
        return pickle.dumps(list(map(work, items)))
