"""Half cross-entropy and half soft Dice, in a form that both small lesions and lesion-free slices teach."""

from torch import Tensor
from torch.nn import functional

SMOOTHING = 1 / 1024  # as a share of the frame: a lesion's last few pixels in a slice should not outweigh the batch


def losses(logits: Tensor, masks: Tensor) -> dict[str, Tensor]:
    bce = functional.binary_cross_entropy_with_logits(logits, masks)
    missing = dice_loss(logits.sigmoid(), masks)
    return {"loss": (bce + missing) / 2, "bce": bce, "soft_dice": missing}


def dice_loss(chances: Tensor, masks: Tensor) -> Tensor:
    """A mean over the slices with a lesion, which share the blame for what is found in the others, as in a volume.

    A lesion-free slice's own Dice is 0 whatever is found there, and Dice pooled over a batch overlooks small lesions.
    """
    hit, found, true = (pixels.mean((1, 2, 3)) for pixels in (chances * masks, chances, masks))
    shown = true > 0
    weights = shown / shown.sum().clamp_min(1)
    stray = (found * ~shown).sum() * weights
    return (weights * (1 - (2 * hit + SMOOTHING) / (found + stray + true + SMOOTHING))).sum()
