"""Tensors and a little JSON in one safetensors file, written whole and checked when read."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from busdata.errors import BusdataError
from busdata.scoring.run import require_checkpoint
from busdata.store.atomic import write_whole


@dataclass(frozen=True)
class Checkpoint:
    tensors: Mapping[str, Tensor]
    state: Mapping[str, Any]

    def write(self, path: Path) -> None:
        tensors = {
            name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format).contiguous()
            for name, tensor in self.tensors.items()
        }
        state = json.dumps(self.state)
        write_whole(path, save(tensors, {"state": state, "checksum": _checksum(tensors, state)}))

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        require_checkpoint(path)
        try:
            with safe_open(path, "pt") as file:
                tensors, header = {name: file.get_tensor(name) for name in file.offset_keys()}, file.metadata()
            if header["checksum"] != _checksum(tensors, header["state"]):
                raise ValueError("its content does not match its checksum")
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            raise BusdataError(f"{path} is damaged. Restore it from a backup, or train into a new folder.") from error
        return cls(tensors, json.loads(header["state"]))


def _checksum(tensors: Mapping[str, Tensor], state: str) -> str:
    checksum = zlib.crc32(state.encode())
    for name, tensor in sorted(tensors.items()):
        checksum = zlib.crc32(f"{name} {tensor.dtype} {list(tensor.shape)}".encode(), checksum)
        checksum = zlib.crc32(tensor.reshape(-1).view(torch.uint8).numpy().data, checksum)
    return f"{checksum:08x}"
