"""Save and read a run's progress: tensors and a little JSON in one safetensors file."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from busdata.errors import BusdataError
from busdata.scoring.run import require_checkpoint
from busdata.store.atomic import write_whole


@dataclass
class State:
    """How far a run has come. With the tensors, it is all that the run needs to go on."""

    step: int = 0  # steps taken
    seconds: float = 0
    sums: dict[str, float] = field(default_factory=dict)  # of the loss terms, over this epoch so far
    history: list[dict[str, float]] = field(default_factory=list)  # a row for each finished epoch

    @property
    def scores(self) -> list[float]:
        """The Dice of each validation so far."""
        return [row["val_dice"] for row in self.history if "val_dice" in row]

    @property
    def best(self) -> dict[str, float]:
        """The latest epoch with the highest validation Dice."""
        return max(reversed(self.history), key=lambda row: row.get("val_dice", -1))


@dataclass(frozen=True)
class Checkpoint:
    """One file's content. It is written whole, and checked against its checksum when it is read."""

    tensors: Mapping[str, Tensor]
    state: Mapping[str, Any]  # the last checkpoint's `State`, or the best one's epoch and Dice

    def write(self, path: Path) -> None:
        tensors = {}
        for name, tensor in self.tensors.items():
            on_cpu = tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
            tensors[name] = on_cpu.contiguous()
        state = json.dumps(self.state)
        header = {"state": state, "checksum": _checksum(tensors, state)}
        write_whole(path, save(tensors, header))

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        require_checkpoint(path)
        try:
            with safe_open(path, "pt") as file:
                tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
                header = file.metadata()
            if header["checksum"] != _checksum(tensors, header["state"]):
                raise ValueError("its content does not match its checksum")
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            raise BusdataError(f"{path} is damaged. Restore it from a backup, or train into a new folder.") from error
        return cls(tensors, json.loads(header["state"]))


def _checksum(tensors: Mapping[str, Tensor], state: str) -> str:
    checksum = zlib.crc32(state.encode())
    for name, tensor in sorted(tensors.items()):
        description = f"{name} {tensor.dtype} {list(tensor.shape)}"
        content = tensor.reshape(-1).view(torch.uint8).numpy()
        checksum = zlib.crc32(description.encode(), checksum)
        checksum = zlib.crc32(content.data, checksum)
    return f"{checksum:08x}"
