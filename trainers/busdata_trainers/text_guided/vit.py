"""One vision transformer that hosts USFM, ViT, BEiT and DINOv2, so that a run's tensors have names of our own.

It knows where a patch is by its absolute position, or by a table of biases for each offset between two patches.
Both can be resized for a grid other than that of pretraining.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # mean and standard deviation
CLASS_ROWS = 3  # end a table of offsets: class to patch, patch to class, class to class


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


class ViT(nn.Module):
    """The transformer for one size of image. It ends with the deepest of the `tapped` blocks, which count from 1."""

    index: Tensor
    mean: Tensor
    std: Tensor

    def __init__(self, shape: Shape, size: int, tapped: Sequence[int]) -> None:
        super().__init__()
        self.grid = size // shape.patch
        self.tapped = tuple(tapped)
        self.patches = nn.Conv2d(3, shape.width, shape.patch, shape.patch)
        self.leading = nn.Parameter(torch.zeros(1, 1 + shape.registers, shape.width))  # class token, then registers
        self.positions = nn.Parameter(torch.zeros(1, self.grid**2, shape.width)) if shape.positions else None
        self.offsets = _offset_table(shape, self.grid) if shape.shared_offsets else None
        self.blocks = nn.ModuleList(Block(shape, self.grid) for _ in range(max(tapped)))
        has_offsets = shape.shared_offsets or shape.block_offsets
        self.register_buffer("index", _offset_index(self.grid) if has_offsets else torch.empty(0), persistent=False)
        self.register_buffer("mean", torch.tensor(shape.mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(shape.std).view(-1, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> list[Tensor]:
        """From three channels between 0 and 1 to each tapped block's (samples, grid, grid, width)."""
        normalised = (images - self.mean) / self.std
        tokens = self.patches(normalised).flatten(2).mT
        if self.positions is not None:
            tokens = tokens + self.positions
        leading = self.leading.expand(len(tokens), -1, -1)
        tokens = torch.cat([leading, tokens], 1)
        bias = None if self.offsets is None else _offset_bias(self.offsets, self.index)

        outputs = []
        for block in self.blocks:
            tokens = block(tokens, bias, self.index)
            outputs.append(tokens)
        grids = []
        for number in self.tapped:
            patch_tokens = outputs[number - 1][:, -(self.grid**2) :]
            grids.append(patch_tokens.unflatten(1, (self.grid, -1)))
        return grids


class Block(nn.Module):
    """Attention and then a feed-forward layer, each after a norm and with a learned scale."""

    def __init__(self, shape: Shape, grid: int) -> None:
        super().__init__()
        self.heads = shape.heads
        self.swiglu = shape.swiglu
        self.norm1 = nn.LayerNorm(shape.width, shape.eps)
        self.norm2 = nn.LayerNorm(shape.width, shape.eps)
        self.qkv = nn.Linear(shape.width, 3 * shape.width)
        self.proj = nn.Linear(shape.width, shape.width)
        self.fc1 = nn.Linear(shape.width, shape.hidden * (2 if shape.swiglu else 1))
        self.fc2 = nn.Linear(shape.hidden, shape.width)
        self.scale1 = nn.Parameter(torch.ones(shape.width))
        self.scale2 = nn.Parameter(torch.ones(shape.width))
        self.offsets = _offset_table(shape, grid) if shape.block_offsets else None

    def forward(self, tokens: Tensor, bias: Tensor | None, index: Tensor) -> Tensor:
        if self.offsets is not None:
            bias = _offset_bias(self.offsets, index) + (0 if bias is None else bias)
        projected = self.qkv(self.norm1(tokens))
        query, key, value = projected.unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        tokens = tokens.addcmul(self.scale1, self.proj(attend(query, key, value, bias)))
        return tokens.addcmul(self.scale2, self._feed_forward(self.norm2(tokens)))

    def _feed_forward(self, tokens: Tensor) -> Tensor:
        hidden = self.fc1(tokens)
        if self.swiglu:
            gate, value = hidden.chunk(2, -1)
            hidden = functional.silu(gate) * value
        else:
            hidden = functional.gelu(hidden)
        output: Tensor = self.fc2(hidden)
        return output


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None) -> Tensor:
    """Scaled dot-product attention over (samples, heads, tokens, width). The heads come back side by side.

    On a CPU it is written out: at these few keys, the fused kernel trains 2–4× slower in bfloat16.
    """
    if query.device.type != "cpu":
        attended = functional.scaled_dot_product_attention(query, key, value, bias)
        return attended.transpose(1, 2).flatten(2)
    scale = key.shape[-1] ** -0.5
    scores: Tensor = (key * scale) @ query.mT  # the queries run along the fast axis
    if bias is not None:
        scores = scores + bias.mT.to(scores.dtype)
    attended = value.mT @ scores.softmax(-2)
    return attended.flatten(1, 2).mT.contiguous()


def offset_count(grid: int) -> int:
    """The number of rows in a table of offsets."""
    return (2 * grid - 1) ** 2 + CLASS_ROWS


def _offset_table(shape: Shape, grid: int) -> nn.Parameter:
    return nn.Parameter(torch.zeros(offset_count(grid), shape.heads))


def _offset_index(grid: int) -> Tensor:
    """The row in a table of offsets for each query and key, with the class token first."""
    patches = torch.arange(grid**2)
    rows = patches // grid
    columns = patches % grid
    down = rows[:, None] - rows + grid - 1
    across = columns[:, None] - columns + grid - 1
    index = functional.pad(down * (2 * grid - 1) + across, (1, 0, 1, 0))
    first_class_row = offset_count(grid) - CLASS_ROWS
    index[0] = first_class_row
    index[:, 0] = first_class_row + 1
    index[0, 0] = first_class_row + 2
    return index


def _offset_bias(table: Tensor, index: Tensor) -> Tensor:
    """Look up the attention's bias, as (1, heads, queries, keys)."""
    return table[index].permute(2, 0, 1).contiguous()[None]


def resize_positions(positions: Tensor, grid: int, antialias: bool) -> Tensor:
    """Resize absolute positions (1, patches, width) to `grid`, bicubically, as transformers does at every pass."""
    side = math.isqrt(positions.shape[1])
    planes = torch.unflatten(positions.mT, 2, (side, -1))
    resized = functional.interpolate(planes, (grid, grid), mode="bicubic", antialias=antialias)
    return resized.flatten(2).mT


def resize_offsets(table: Tensor, grid: int) -> Tensor:
    """Resize a table of offsets to `grid`, as BEiT does.

    Near offsets keep their biases, far ones spread out geometrically, and cubic splines fill in.
    """
    from scipy.interpolate import make_interp_spline

    side = math.isqrt(len(table) - CLASS_ROWS)
    outward = _geometric_offsets(side // 2, grid - 1)
    knots = np.concatenate([-outward[::-1], [0], outward])
    wanted = np.arange(1 - grid, grid)
    biases = table[:-CLASS_ROWS].reshape(side, side, -1).numpy()
    for axis in (0, 1):
        spline = make_interp_spline(knots, biases, min(3, side - 1), axis=axis)
        biases = spline(wanted)
    patch_rows = torch.from_numpy(biases).float().flatten(0, 1)
    return torch.cat([patch_rows, table[-CLASS_ROWS:]])


def _geometric_offsets(count: int, reach: int) -> np.ndarray:
    """The `count` partial sums 1, 1 + q, ... of which the last is `reach`. A smaller grid needs no spreading."""
    from scipy.optimize import brentq

    powers = np.arange(count)
    ratio = 1.0
    if 1 < count < reach:
        ratio = brentq(lambda q: (q**powers).sum() - reach, 1, reach)
    return np.cumsum(ratio**powers)
