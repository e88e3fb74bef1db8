"""The device, its precision and memory, and the other processes, as torchrun or Accelerate started them."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import psutil
import torch
from torch import distributed

from busdata.errors import BusdataError

Value = TypeVar("Value")

NO_MEMORY = ("out of memory", "allocate memory", "ALLOC_FAILED", "bad_alloc")  # as CUDA, cuBLAS and the CPU say it
PEER_TIMEOUT = timedelta(hours=6)  # the first process may decode a large dataset while the others wait


@dataclass(frozen=True)
class Hardware:
    """Where one process works, and its place among the others."""

    device: torch.device
    bfloat16: bool
    rank: int = 0
    processes: int = 1

    @property
    def leads(self) -> bool:
        """Whether this is the one process that writes and prints."""
        return self.rank == 0

    @property
    def cuda(self) -> bool:
        return self.device.type == "cuda"

    @property
    def name(self) -> str:
        return torch.cuda.get_device_name(self.device) if self.cuda else "CPU"

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16)

    def gather(self, value: Value) -> list[Value]:
        """Every process's value, by rank. All must call it."""
        values: list[Any] = [value] * self.processes
        if self.processes > 1:
            distributed.all_gather_object(values, value)
        return values

    def synchronise(self) -> None:
        if self.cuda:
            torch.cuda.synchronize(self.device)


@contextmanager
def open_hardware(device: str = "auto", precision: str = "float32") -> Iterator[Hardware]:
    """Join the other processes, if there are any. A lack of memory or of a compiler inside becomes a message."""
    has_peers = int(os.environ.get("WORLD_SIZE", 1)) > 1 and "RANK" in os.environ
    joining = has_peers and not distributed.is_initialized()
    with _explained_failures():
        chosen = _choose_device(device)
        bfloat16 = _has_bfloat16(chosen) if precision == "auto" else precision == "bfloat16"
        if joining:
            backend = "nccl" if chosen.type == "cuda" else "gloo"
            distributed.init_process_group(backend, timeout=PEER_TIMEOUT)
        if distributed.is_initialized():
            yield Hardware(chosen, bfloat16, distributed.get_rank(), distributed.get_world_size())
        else:
            yield Hardware(chosen, bfloat16)
        if joining:  # after an error this might wait for the others, whom torchrun stops once this process ends
            distributed.destroy_process_group()


@contextmanager
def within_free_memory() -> Iterator[None]:
    """Make a lack of memory an error that can be reported. Linux would otherwise grant it, then kill the process.

    It is for the CPU alone: CUDA reserves far more addresses than it uses.
    """
    if sys.platform != "linux":
        yield
        return
    process = psutil.Process()
    soft_limit, hard_limit = process.rlimit(psutil.RLIMIT_DATA)
    available = process.memory_info().data + psutil.virtual_memory().available + psutil.swap_memory().free
    limit = available if soft_limit == psutil.RLIM_INFINITY else soft_limit
    process.rlimit(psutil.RLIMIT_DATA, (limit, hard_limit))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_DATA, (soft_limit, hard_limit))


@contextmanager
def _explained_failures() -> Iterator[None]:
    """Turn a lack of memory or of a compiler into a message that names the fix."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError) or any(words in str(error) for words in NO_MEMORY):
            exhausted = "GPU" if "CU" in str(error) else "machine"
            raise BusdataError(
                f"The {exhausted} ran out of memory. Run the command again with a "
                "smaller --micro-batch; training then resumes from its last checkpoint."
            ) from error
        if type(error).__module__.startswith(("torch._dynamo", "torch._inductor")):
            cause = str(error).partition("\n")[0].rstrip(".")
            raise BusdataError(f"torch.compile failed here ({cause}). Add --set compile=false.") from error
        raise


def _choose_device(name: str) -> torch.device:
    if name not in ("auto", "cuda", "cpu"):
        raise BusdataError(f"There is no device '{name}'. Choose auto, cuda or cpu.")
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    index = int(os.environ.get("LOCAL_RANK", 0))
    cards = torch.cuda.device_count()
    if index >= cards:
        raise BusdataError(
            f"torch {torch.__version__} sees {cards} CUDA devices, and this needs {index + 1}. "
            "Install a CUDA build of torch, start fewer processes, or use --device cpu."
        )
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def _has_bfloat16(device: torch.device) -> bool:
    """Whether the device computes in bfloat16 itself. Where that is only emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())
