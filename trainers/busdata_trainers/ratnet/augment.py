"""Prepare RAT-Net's input: standardise a scanner's greys and, in training, vary them and move the frame.

The moves are the paper's blur, affine move, crop and flip, limited to those that keep a lesion in the suspicious
region.
"""

import torch
from torch import Tensor
from torch.nn import functional

from busdata.priors.rectangle import Rectangle
from busdata_trainers.data.augment import Geometry, blur, chance, move, uniform, warp
from busdata_trainers.ratnet.settings import RatNetSettings

LEAST_SPREAD = 1  # in grey levels; a blank slice has none to divide by
GAIN_KNOTS = 4  # down and across: the gain changes over a quarter of the frame, more slowly than at any lesion's edge
TRIES = 8  # moves drawn for each sample; it takes the first that fits, and stays still if none does
BLUR_CHANCE = 0.3  # most frames stay as sharp as those it will be asked about


def standardise(images: Tensor) -> Tensor:
    """Scale each sample by its own greys, which undoes a scanner's gain. What a move uncovers is then grey."""
    centred = images - images.mean((1, 2, 3), keepdim=True, dtype=torch.float32)
    spread = centred.square().mean((1, 2, 3), keepdim=True).sqrt()
    return centred / spread.clamp_min(LEAST_SPREAD)


def vary_greys(images: Tensor, strength: float) -> Tensor:
    """Standardise as if from another scanner: the gamma, the contrast and the gain from place to place change.

    Each is a factor between exp(−strength) and exp(strength). Without them, few lesions teach only their own darkness.
    """
    count, device = len(images), images.device

    def draw_factors(side: int) -> Tensor:
        logarithms = uniform(-strength, strength, count * side**2, device)
        return logarithms.exp().view(count, 1, side, side)

    knots = draw_factors(GAIN_KNOTS)
    gamma = draw_factors(1)
    contrast = draw_factors(1)
    gain = functional.interpolate(knots, images.shape[2:], mode="bilinear", align_corners=True)
    varied = 255 * (images / 255) ** gamma * gain
    return standardise(varied) * contrast


def augment(images: Tensor, masks: Tensor, settings: RatNetSettings, region: Rectangle) -> tuple[Tensor, Tensor]:
    """Move the images with their masks, and blur some images. Both come back in float32.

    The prior is fixed, so a lesion moved out of `region` would be one that the attention cannot see.
    """
    count, device = len(images), images.device
    geometry = Geometry(
        mirror=settings.mirror,
        degrees=settings.degrees,
        zoom=(1 - settings.zoom, 1 + settings.zoom),
        shift=(settings.shift, settings.shift),
    )
    with torch.autocast(device.type, enabled=False):
        reverse_slices = chance(settings.mirror, count, device).view(-1, 1, 1, 1)
        images = torch.where(reverse_slices, images.flip(1), images)
        moves = _draw_fitting_moves(masks, geometry, region)
        moved = warp(torch.cat([images, masks.float()], 1), moves)
        moved_images, moved_masks = moved[:, :-1], moved[:, -1:]
        sigmas = uniform(0, settings.blur, count, device) * chance(BLUR_CHANCE, count, device)
        return blur(moved_images, sigmas), (moved_masks > 0.5).float()


def _draw_fitting_moves(masks: Tensor, geometry: Geometry, region: Rectangle) -> Tensor:
    """Draw a matrix for each mask, which takes no side of its box out of `region`, or further out than it was."""
    count, device = len(masks), masks.device
    lesion = masks[:, 0] > 0
    left, right = _extent(lesion.any(1))
    top, bottom = _extent(lesion.any(2))
    corners = torch.stack([left, top, right, top, left, bottom, right, bottom], 1).view(count, 4, 2)
    least = torch.stack([left.clamp_max(2 * region.left - 1), top.clamp_max(2 * region.top - 1)], 1)
    most = torch.stack([right.clamp_min(2 * region.right - 1), bottom.clamp_min(2 * region.bottom - 1)], 1)

    tries = geometry.draw(TRIES * count, device).view(TRIES, count, 3, 3)
    moved = move(corners, tries)
    stays_inside = ((moved.amin(2) >= least) & (moved.amax(2) <= most)).all(2)
    is_empty = ~lesion.flatten(1).any(1)
    fits = stays_inside | is_empty
    first_fitting = tries[fits.int().argmax(0), torch.arange(count, device=device)]
    any_fits = fits.any(0).view(-1, 1, 1)
    return torch.where(any_fits, first_fitting, torch.eye(3, device=device))


def _extent(marked: Tensor) -> tuple[Tensor, Tensor]:
    """The outer edges of each sample's first and last marked pixel, from −1 to 1."""
    pixel = 2 / marked.shape[1]
    margin_before = marked.int().argmax(1) * pixel
    margin_after = marked.flip(1).int().argmax(1) * pixel
    return margin_before - 1, 1 - margin_after
