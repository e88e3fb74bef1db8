"""The losses on masks and on boxes: the paper's equations 2 to 9.

Maps are float32 (samples, 1, size, size), and a loss has one value for each sample.
"""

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

PIXELS = (1, 2, 3)  # the axes of one sample's map


def ramp(first: float, last: float, progress: Progress) -> float:
    """Go linearly from `first` to `last` over the epochs (equation 2, and λ(t) of equation 9)."""
    return first + (last - first) * progress.epoch / max(progress.epochs - 1, 1)


def dice_focal(logits: Tensor, masks: Tensor) -> Tensor:
    """The loss on masks (equation 3). It equals MONAI's DiceFocalLoss(sigmoid=True)."""
    probabilities = logits.sigmoid()
    numerator = 2 * (probabilities * masks).sum(PIXELS) + SMOOTH
    denominator = (probabilities + masks).sum(PIXELS) + SMOOTH
    dice = numerator / denominator
    focal_weights = (probabilities - masks).abs() ** FOCAL_GAMMA
    focal = focal_weights * bce(logits, masks, reduction="none")
    return 1 - dice + focal.mean(PIXELS)


def pseudo_labels(probabilities: Tensor, inside: Tensor) -> tuple[Tensor, Tensor]:
    """The pixels that the teacher is sure of (equations 4 and 5). Outside the box is background, whatever it says."""
    foreground = (probabilities > FOREGROUND) & inside
    background = (probabilities < BACKGROUND) | ~inside
    return foreground, background


def confident_bce(logits: Tensor, foreground: Tensor, background: Tensor) -> Tensor:
    """The mean cross-entropy over the pixels that have a pseudo-label (equation 6)."""
    counted = foreground | background
    losses = bce(logits, foreground.float(), reduction="none")
    return (losses * counted).sum(PIXELS) / counted.sum(PIXELS).clamp_min(1)


def projection(logits: Tensor, boxes: Tensor) -> Tensor:
    """The cross-entropy of each row's and each column's maximum against the box's (equation 7)."""
    rows = bce(logits.amax(3), boxes.amax(3), reduction="none").mean((1, 2))
    columns = bce(logits.amax(2), boxes.amax(2), reduction="none").mean((1, 2))
    return rows + columns


def moved_back(logits: Tensor, boxes: Tensor, moves: Tensor) -> Tensor:
    """Move the logits back to the frame where the boxes were drawn, since a turned box is wider than its lesion.

    What the move cut off counts as rightly predicted: the lesion may touch its box just there.
    """
    planes = torch.cat([logits, torch.ones_like(logits)], 1)
    inverses = torch.linalg.inv_ex(moves).inverse
    unmoved, visible = warp(planes, inverses).chunk(2, 1)
    right_answer = CERTAIN * (2 * boxes - 1)
    return torch.where(visible > 0.99, unmoved, right_answer)


def weak_loss(logits: Tensor, probabilities: Tensor, boxes: Tensor, moves: Tensor) -> Tensor:
    """The loss on boxes (equation 8).

    The student's `logits` and the teacher's `probabilities` are of the moved frame; `boxes` are unmoved.
    """
    inside = warp(boxes, moves) > 0.5
    foreground, background = pseudo_labels(probabilities, inside)
    label_loss = confident_bce(logits, foreground, background)
    projection_loss = projection(moved_back(logits, boxes, moves), boxes)
    return label_loss + PROJECTION_WEIGHT * projection_loss


def total_loss(strong: Tensor, weak: Tensor, weight: float) -> Tensor:
    """The mean over a batch, with `weight` on the samples with boxes (equation 9). Either kind may be absent."""
    return (strong.sum() + weight * weak.sum()) / (len(strong) + len(weak))
