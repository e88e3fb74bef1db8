"""Where a patch is, absolutely or by its offset from another, and both at a size other than that of pretraining."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

CLASS_ROWS = 3  # end a table of offsets: class to patch, patch to class, class to class


def offset_count(grid: int) -> int:
    return (2 * grid - 1) ** 2 + CLASS_ROWS


def offset_index(grid: int) -> Tensor:
    """For each query and key, the class token first, their row in a table of offsets."""
    patches = torch.arange(grid**2)
    down, across = (place[:, None] - place + grid - 1 for place in (patches // grid, patches % grid))
    index = functional.pad(down * (2 * grid - 1) + across, (1, 0, 1, 0))
    index[0], index[:, 0], index[0, 0] = range(offset_count(grid) - CLASS_ROWS, offset_count(grid))
    return index


def resize_positions(positions: Tensor, grid: int, antialias: bool) -> Tensor:
    """(1, patches, width), bicubically as transformers does at every pass."""
    planes = torch.unflatten(positions.mT, 2, (math.isqrt(positions.shape[1]), -1))
    return functional.interpolate(planes, (grid, grid), mode="bicubic", antialias=antialias).flatten(2).mT


def resize_offsets(table: Tensor, grid: int) -> Tensor:
    """BEiT's way: near offsets keep their biases, far ones spread out geometrically, and cubic splines fill in."""
    from scipy.interpolate import make_interp_spline

    side = math.isqrt(len(table) - CLASS_ROWS)
    outward = _spread(side // 2, grid - 1)
    knots, wanted = np.concatenate([-outward[::-1], [0], outward]), np.arange(1 - grid, grid)
    biases = table[:-CLASS_ROWS].reshape(side, side, -1).numpy()
    for axis in (0, 1):
        biases = make_interp_spline(knots, biases, min(3, side - 1), axis=axis)(wanted)
    return torch.cat([torch.from_numpy(biases).float().flatten(0, 1), table[-CLASS_ROWS:]])


def _spread(count: int, reach: int) -> np.ndarray:
    """The partial sums 1, 1 + q, ... of which the last is `reach`. A smaller grid needs no spreading."""
    from scipy.optimize import brentq

    powers = np.arange(count)
    ratio = brentq(lambda q: (q**powers).sum() - reach, 1, reach) if 1 < count < reach else 1.0
    return np.cumsum(ratio**powers)
