"""Equations 2 to 9. Maps are float32 (samples, 1, size, size), and a loss has one value for each sample."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as bce

from busdata_trainers.data.augment import warp
from busdata_trainers.learner import Progress

FOCAL_GAMMA = 2
SMOOTH = 1e-5  # MONAI's, above and below in the Dice
FOREGROUND, BACKGROUND = 0.75, 0.25  # the teacher is confident beyond these
PROJECTION_WEIGHT = 0.5
CERTAIN = 30.0  # a logit whose loss is nil

PIXELS = (1, 2, 3)


def ramp(first: float, last: float, progress: Progress) -> float:
    """Equation 2, and λ(t) of equation 9."""
    return first + (last - first) * progress.epoch / max(progress.epochs - 1, 1)


def dice_focal(logits: Tensor, masks: Tensor) -> Tensor:
    """Equation 3: MONAI's DiceFocalLoss(sigmoid=True)."""
    chances = logits.sigmoid()
    dice = (2 * (chances * masks).sum(PIXELS) + SMOOTH) / ((chances + masks).sum(PIXELS) + SMOOTH)
    focal = (chances - masks).abs() ** FOCAL_GAMMA * bce(logits, masks, reduction="none")
    return 1 - dice + focal.mean(PIXELS)


def pseudo_labels(chances: Tensor, inside: Tensor) -> tuple[Tensor, Tensor]:
    """Equations 4 and 5: foreground and background. Outside the box is background, whatever the teacher says."""
    return (chances > FOREGROUND) & inside, (chances < BACKGROUND) | ~inside


def confident_bce(logits: Tensor, foreground: Tensor, background: Tensor) -> Tensor:
    """Equation 6."""
    counted = foreground | background
    losses = bce(logits, foreground.float(), reduction="none")
    return (losses * counted).sum(PIXELS) / counted.sum(PIXELS).clamp_min(1)


def projection(logits: Tensor, boxes: Tensor) -> Tensor:
    """Equation 7."""
    rows, columns = (bce(logits.amax(axis), boxes.amax(axis), reduction="none").mean((1, 2)) for axis in (3, 2))
    return rows + columns


def moved_back(logits: Tensor, boxes: Tensor, moves: Tensor) -> Tensor:
    """The logits in the frame where the boxes were drawn, since a turned box is wider than its lesion.

    What the move cut off counts as rightly predicted: the lesion may touch its box just there.
    """
    back, seen = warp(torch.cat([logits, torch.ones_like(logits)], 1), torch.linalg.inv_ex(moves).inverse).chunk(2, 1)
    return torch.where(seen > 0.99, back, CERTAIN * (2 * boxes - 1))


def weak_loss(logits: Tensor, chances: Tensor, boxes: Tensor, moves: Tensor) -> Tensor:
    """Equation 8. The student's `logits` and the teacher's `chances` are of the moved frame; `boxes` are unmoved."""
    labels = pseudo_labels(chances, warp(boxes, moves) > 0.5)
    return confident_bce(logits, *labels) + PROJECTION_WEIGHT * projection(moved_back(logits, boxes, moves), boxes)


def total_loss(strong: Tensor, weak: Tensor, weight: float) -> Tensor:
    """Equation 9. Either kind may be absent."""
    return (strong.sum() + weight * weak.sum()) / (len(strong) + len(weak))
