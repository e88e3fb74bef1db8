"""The three views of a frame's grey levels, for a whole batch on its device."""

import torch
from torch import Tensor
from torch.nn import functional

LEVELS = 256
PERCENTILES = (2, 98)
CLIP = 2  # CLAHE's limit, in multiples of a flat histogram
TILES = 8  # along each side


def three_channels(levels: Tensor) -> Tensor:
    """Whole grey levels (samples, 1, size, size) to original, stretched and equalised, from 0 to 1."""
    return torch.cat([levels / 255, stretch(levels), clahe(levels) / 255], 1)


def stretch(levels: Tensor) -> Tensor:
    pixels = levels.flatten(1)
    at_most = _histograms(pixels).cumsum(1)
    low, high = ((100 * at_most < percent * pixels.shape[1]).sum(1).view(-1, 1, 1, 1) for percent in PERCENTILES)
    return ((levels - low) / (high - low).clamp_min(1)).clamp(0, 1)


def clahe(levels: Tensor) -> Tensor:
    """As OpenCV's. Blending the four nearest tiles' curves is one trilinear look-up by place and level."""
    count, _, size, _ = levels.shape
    padded = functional.pad(levels, (0, -size % TILES) * 2, "reflect")
    side = padded.shape[-1] // TILES
    tiles = padded.view(count, TILES, side, TILES, side).transpose(2, 3).reshape(count, TILES, TILES, -1)
    curves = (_clipped(_histograms(tiles), side**2).cumsum(-1) * (255 / side**2)).round()
    across = (torch.arange(size, device=levels.device) * (2 / padded.shape[-1]) - 1).expand_as(levels)
    points = torch.stack([(2 * levels + 1) / LEVELS - 1, across, across.mT], -1)
    return functional.grid_sample(curves[:, None], points, padding_mode="border", align_corners=False)[:, 0].round()


def _histograms(pixels: Tensor) -> Tensor:
    """Along the last axis."""
    counts = pixels.new_zeros((*pixels.shape[:-1], LEVELS))
    return counts.scatter_add(-1, pixels.long(), torch.ones_like(pixels)).long()


def _clipped(histograms: Tensor, area: int) -> Tensor:
    """What exceeds the limit is shared among all levels, and its remainder among evenly spaced ones."""
    kept = histograms.clamp_max(max(CLIP * area // LEVELS, 1))
    excess = area - kept.sum(-1, keepdim=True)
    remainder = excess % LEVELS
    spacing = LEVELS // remainder.clamp_min(1)
    level = torch.arange(LEVELS, device=histograms.device)
    return kept + excess // LEVELS + ((level % spacing == 0) & (level // spacing < remainder))
