"""The three views of a frame's grey levels, for a whole batch on its device."""

import torch
from torch import Tensor
from torch.nn import functional

LEVELS = 256
PERCENTILES = (2, 98)
CLIP = 2  # CLAHE's limit, in multiples of a flat histogram
TILES = 8  # along each side


def three_channels(levels: Tensor) -> Tensor:
    """Turn whole grey levels (samples, 1, size, size) into original, stretched and equalised, from 0 to 1."""
    return torch.cat([levels / 255, stretch(levels), clahe(levels) / 255], 1)


def stretch(levels: Tensor) -> Tensor:
    """Spread the levels between each sample's two percentiles from 0 to 1."""
    pixels = levels.flatten(1)
    cumulative = _histograms(pixels).cumsum(1)

    def percentile(percent: int) -> Tensor:
        is_below = 100 * cumulative < percent * pixels.shape[1]
        return is_below.sum(1).view(-1, 1, 1, 1)

    low, high = map(percentile, PERCENTILES)
    stretched = (levels - low) / (high - low).clamp_min(1)
    return stretched.clamp(0, 1)


def clahe(levels: Tensor) -> Tensor:
    """Equalise each tile's histogram, as OpenCV's CLAHE does."""
    count, _, size, _ = levels.shape
    missing = -size % TILES
    padded = functional.pad(levels, (0, missing, 0, missing), "reflect")
    side = padded.shape[-1] // TILES
    tiles = padded.view(count, TILES, side, TILES, side).transpose(2, 3).reshape(count, TILES, TILES, -1)
    histograms = _clipped(_histograms(tiles), side**2)
    curves = (histograms.cumsum(-1) * (255 / side**2)).round()

    # Blending the four nearest tiles' curves is one trilinear look-up, by level and place, each from −1 to 1.
    places = torch.arange(size, device=levels.device) * (2 / padded.shape[-1]) - 1
    across = places.expand_as(levels)
    points = torch.stack([(2 * levels + 1) / LEVELS - 1, across, across.mT], -1)
    blended = functional.grid_sample(curves[:, None], points, padding_mode="border", align_corners=False)
    return blended[:, 0].round()


def _histograms(pixels: Tensor) -> Tensor:
    """Count the levels along the last axis."""
    counts = pixels.new_zeros((*pixels.shape[:-1], LEVELS))
    return counts.scatter_add(-1, pixels.long(), torch.ones_like(pixels)).long()


def _clipped(histograms: Tensor, area: int) -> Tensor:
    """Cut histograms at the limit. The excess is shared by all levels, and its remainder by evenly spaced ones."""
    limit = max(CLIP * area // LEVELS, 1)
    kept = histograms.clamp_max(limit)
    excess = area - kept.sum(-1, keepdim=True)
    remainder = excess % LEVELS
    spacing = LEVELS // remainder.clamp_min(1)
    level = torch.arange(LEVELS, device=histograms.device)
    takes_remainder = (level % spacing == 0) & (level // spacing < remainder)
    return kept + excess // LEVELS + takes_remainder
