"""From a scanner's greys to the network's input."""

import torch
from torch import Tensor
from torch.nn import functional

from busdata_trainers.data.augment import uniform

LEAST_SPREAD = 1  # in grey levels; a blank slice has none to divide by
GAIN_KNOTS = 4  # down and across: the gain changes over a quarter of the frame, more slowly than at any lesion's edge


def standardise(images: Tensor) -> Tensor:
    """Each sample by its own greys, which undoes a scanner's gain. What a move uncovers is then grey, not black."""
    centred = images - images.mean((1, 2, 3), keepdim=True, dtype=torch.float32)
    spread = centred.square().mean((1, 2, 3), keepdim=True).sqrt()
    return centred / spread.clamp_min(LEAST_SPREAD)


def vary_greys(images: Tensor, strength: float) -> Tensor:
    """Standardised, as if from another scanner: the gamma, the contrast and the gain from place to place change.

    Each is a factor between exp(−strength) and exp(strength). Without them, few lesions teach only their own darkness.
    """
    count, device = len(images), images.device

    def factors(side: int) -> Tensor:
        return uniform(-strength, strength, count * side**2, device).exp().view(count, 1, side, side)

    gain = functional.interpolate(factors(GAIN_KNOTS), images.shape[2:], mode="bilinear", align_corners=True)
    return standardise(255 * (images / 255) ** factors(1) * gain) * factors(1)
