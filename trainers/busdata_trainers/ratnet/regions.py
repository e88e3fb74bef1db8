"""The region-aware parts: RAC, region replacement, and RASAB, which is the two in a row."""

from itertools import count
from math import ceil

import torch
from torch import Tensor, nn

from busdata.priors.rectangle import Rectangle
from busdata_trainers.learner import Regions
from busdata_trainers.ratnet.layers import Attention, BatchNorm, to_cells, to_maps

FIRST_GAIN = 0.1  # of RAC's batch norm: the crop passes almost unchanged at first, yet all weights get a gradient


class Rac(nn.Module):
    """The suspicious region of a `side` × `side` map, after it has attended to the high-probability region."""

    def __init__(self, width: int, side: int, regions: Regions, max_keys: int) -> None:
        super().__init__()
        self.suspicious = regions.suspicious.slices(side, side)
        self.high_probability = regions.high_probability.slices(side, side)
        self.theta, self.phi, self.g = (nn.Conv2d(width, width // 2, 1) for _ in range(3))
        self.pool = nn.MaxPool2d(_pooling(*self.high_probability, max_keys), ceil_mode=True)
        self.attention = Attention(heads=1, scale=1)
        self.widen = nn.Conv2d(width // 2, width, 1)
        self.norm = BatchNorm(width)
        nn.init.constant_(self.norm.weight, FIRST_GAIN)

    def forward(self, maps: Tensor) -> Tensor:
        crop, likely = _crop(maps, *self.suspicious), _crop(maps, *self.high_probability)
        queries, keys, values = self.theta(crop), self.pool(self.phi(likely)), self.pool(self.g(likely))
        attended = to_maps(self.attention(to_cells(queries), to_cells(keys), to_cells(values)))
        result: Tensor = crop + self.norm(self.widen(attended))
        return result


class Replacement(nn.Module):
    """Mix a map with a copy of it that has a new suspicious region."""

    def __init__(self, width: int, side: int, suspicious: Rectangle) -> None:
        super().__init__()
        self.rows, self.columns = suspicious.slices(side, side)
        self.mix = nn.Sequential(nn.Conv2d(2 * width, width, 1), BatchNorm(width))

    def paste(self, maps: Tensor, crop: Tensor) -> Tensor:
        pasted = maps.clone()
        pasted[:, :, self.rows, self.columns] = crop
        return pasted

    def forward(self, maps: Tensor, crop: Tensor) -> Tensor:
        mixed: Tensor = self.mix(torch.cat([maps, self.paste(maps, crop)], 1))
        return mixed


class RegionAware(nn.Module):
    """RAC, then `blocks` on its crop alone, then replacement. With no blocks it is RASAB."""

    def __init__(self, width: int, side: int, regions: Regions, max_keys: int, blocks: nn.Module | None = None) -> None:
        super().__init__()
        self.rac = Rac(width, side, regions, max_keys)
        self.blocks = blocks or nn.Identity()
        self.replacement = Replacement(width, side, regions.suspicious)

    def forward(self, maps: Tensor) -> Tensor:
        replaced: Tensor = self.replacement(maps, self.blocks(self.rac(maps)))
        return replaced


def _crop(maps: Tensor, rows: slice, columns: slice) -> Tensor:
    return maps[:, :, rows, columns].contiguous(memory_format=torch.channels_last)


def _pooling(rows: slice, columns: slice, max_keys: int) -> int:
    """2, or as much more as keeps a wide region within `max_keys`."""
    height, width = rows.stop - rows.start, columns.stop - columns.start
    return next(side for side in count(2) if ceil(height / side) * ceil(width / side) <= max_keys)
