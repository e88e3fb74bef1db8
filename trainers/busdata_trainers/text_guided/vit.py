"""One vision transformer that hosts USFM, ViT, BEiT and DINOv2, so that a run's tensors have names of our own."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from busdata_trainers.text_guided.attention import attend
from busdata_trainers.text_guided.positions import offset_count, offset_index

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # mean and standard deviation


@dataclass(frozen=True)
class Shape:
    """A backbone's architecture and input statistics. A run's facts keep it under these names."""

    width: int
    depth: int
    heads: int
    hidden: int  # of the feed-forward layers
    patch: int
    eps: float
    mean: Sequence[float]
    std: Sequence[float]
    positions: bool = True  # absolute ones
    shared_offsets: bool = False  # one table of biases by relative position
    block_offsets: bool = False  # one in each block
    registers: int = 0
    swiglu: bool = False


class Block(nn.Module):
    def __init__(self, shape: Shape, grid: int) -> None:
        super().__init__()
        self.heads, self.swiglu = shape.heads, shape.swiglu
        self.norm1, self.norm2 = nn.LayerNorm(shape.width, shape.eps), nn.LayerNorm(shape.width, shape.eps)
        self.qkv, self.proj = nn.Linear(shape.width, 3 * shape.width), nn.Linear(shape.width, shape.width)
        self.fc1 = nn.Linear(shape.width, shape.hidden * (2 if shape.swiglu else 1))
        self.fc2 = nn.Linear(shape.hidden, shape.width)
        self.scale1, self.scale2 = nn.Parameter(torch.ones(shape.width)), nn.Parameter(torch.ones(shape.width))
        self.offsets = _table(shape, grid) if shape.block_offsets else None

    def forward(self, tokens: Tensor, bias: Tensor | None, index: Tensor) -> Tensor:
        if self.offsets is not None:
            bias = _bias(self.offsets, index) + (0 if bias is None else bias)
        query, key, value = self.qkv(self.norm1(tokens)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        tokens = tokens.addcmul(self.scale1, self.proj(attend(query, key, value, bias)))
        return tokens.addcmul(self.scale2, self.fc2(self._activate(self.fc1(self.norm2(tokens)))))

    def _activate(self, hidden: Tensor) -> Tensor:
        if not self.swiglu:
            return functional.gelu(hidden)
        gate, value = hidden.chunk(2, -1)
        return functional.silu(gate) * value


class ViT(nn.Module):
    """For one size of image. It ends with the deepest of the `tapped` blocks, which count from 1."""

    index: Tensor
    mean: Tensor
    std: Tensor

    def __init__(self, shape: Shape, size: int, tapped: Sequence[int]) -> None:
        super().__init__()
        self.grid, self.tapped = size // shape.patch, tuple(tapped)
        self.patches = nn.Conv2d(3, shape.width, shape.patch, shape.patch)
        self.leading = nn.Parameter(torch.zeros(1, 1 + shape.registers, shape.width))  # class token, then registers
        self.positions = nn.Parameter(torch.zeros(1, self.grid**2, shape.width)) if shape.positions else None
        self.offsets = _table(shape, self.grid) if shape.shared_offsets else None
        self.blocks = nn.ModuleList(Block(shape, self.grid) for _ in range(max(tapped)))
        relative = shape.shared_offsets or shape.block_offsets
        self.register_buffer("index", offset_index(self.grid) if relative else torch.empty(0), persistent=False)
        self.register_buffer("mean", torch.tensor(shape.mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(shape.std).view(-1, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> list[Tensor]:
        """From three channels between 0 and 1 to each tapped block's (samples, grid, grid, width)."""
        tokens = self.patches((images - self.mean) / self.std).flatten(2).mT
        if self.positions is not None:
            tokens = tokens + self.positions
        tokens = torch.cat([self.leading.expand(len(tokens), -1, -1), tokens], 1)
        bias = None if self.offsets is None else _bias(self.offsets, self.index)
        outputs = []
        for block in self.blocks:
            tokens = block(tokens, bias, self.index)
            outputs.append(tokens)
        return [outputs[number - 1][:, -(self.grid**2) :].unflatten(1, (self.grid, -1)) for number in self.tapped]


def _table(shape: Shape, grid: int) -> nn.Parameter:
    return nn.Parameter(torch.zeros(offset_count(grid), shape.heads))


def _bias(table: Tensor, index: Tensor) -> Tensor:
    return table[index].permute(2, 0, 1).contiguous()[None]
