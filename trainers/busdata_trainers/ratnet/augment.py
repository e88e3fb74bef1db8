"""The paper's blur, affine move, crop and flip, limited to moves that keep a lesion in the suspicious region."""

import torch
from torch import Tensor

from busdata.priors.rectangle import Rectangle
from busdata_trainers.data.augment import Geometry, blur, chance, move, uniform, warp
from busdata_trainers.ratnet.settings import RatNetSettings

TRIES = 8  # moves drawn for each sample; it takes the first that fits, and stays still if none does
BLUR_CHANCE = 0.3  # most frames stay as sharp as those it will be asked about


def augment(images: Tensor, masks: Tensor, settings: RatNetSettings, region: Rectangle) -> tuple[Tensor, Tensor]:
    """Both in float32. The prior is fixed, so a lesion moved out of it would be one that the attention cannot see."""
    count, device = len(images), images.device
    zoom, shift = (1 - settings.zoom, 1 + settings.zoom), (settings.shift, settings.shift)
    geometry = Geometry(mirror=settings.mirror, degrees=settings.degrees, zoom=zoom, shift=shift)
    with torch.autocast(device.type, enabled=False):
        images = torch.where(chance(settings.mirror, count, device).view(-1, 1, 1, 1), images.flip(1), images)
        moved = warp(torch.cat([images, masks.float()], 1), fitting_moves(masks, geometry, region))
        sigmas = uniform(0, settings.blur, count, device) * chance(BLUR_CHANCE, count, device)
        return blur(moved[:, :-1], sigmas), (moved[:, -1:] > 0.5).float()


def fitting_moves(masks: Tensor, geometry: Geometry, region: Rectangle) -> Tensor:
    """A matrix for each mask, which takes no side of its box out of `region`, or further out than it was."""
    count, device = len(masks), masks.device
    lesion = masks[:, 0] > 0
    (left, right), (top, bottom) = _extent(lesion.any(1)), _extent(lesion.any(2))
    corners = torch.stack([left, top, right, top, left, bottom, right, bottom], 1).view(count, 4, 2)
    least = torch.stack([left.clamp_max(2 * region.left - 1), top.clamp_max(2 * region.top - 1)], 1)
    most = torch.stack([right.clamp_min(2 * region.right - 1), bottom.clamp_min(2 * region.bottom - 1)], 1)

    tries = geometry.draw(TRIES * count, device).view(TRIES, count, 3, 3)
    moved = move(corners, tries)
    fits = ((moved.amin(2) >= least) & (moved.amax(2) <= most)).all(2) | ~lesion.flatten(1).any(1)
    first = tries[fits.int().argmax(0), torch.arange(count, device=device)]
    return torch.where(fits.any(0).view(-1, 1, 1), first, torch.eye(3, device=device))


def _extent(marked: Tensor) -> tuple[Tensor, Tensor]:
    """The outer edges of each sample's first and last marked pixel, from −1 to 1."""
    before, after = (line.int().argmax(1) * (2 / marked.shape[1]) for line in (marked, marked.flip(1)))
    return before - 1, 1 - after
