"""RAT-Net as the engine sees it: its prior, its input and its loss."""

from collections.abc import Sequence
from dataclasses import asdict

import torch
from torch import Tensor
from torch.nn import functional

from busdata.priors.rectangle import Rectangle
from busdata_trainers.data.batches import Batch
from busdata_trainers.learner import Facts, Learner, Progress, Regions, Study
from busdata_trainers.ratnet.augment import augment, standardise, vary_greys
from busdata_trainers.ratnet.network import SLICES, RatNet, unet
from busdata_trainers.ratnet.settings import RatNetSettings, paper, small, smoke

WHOLE_FRAME = Rectangle(0, 0, 1, 1)
LESION_LOG_ODDS = -4  # added to the logits: about 2% of pixels are lesion, which no step then has to learn
SMOOTHING = 1 / 1024  # as a share of the frame: a lesion's last few pixels in a slice should not outweigh the batch
PIXELS = (1, 2, 3)  # the axes of one sample's map


class RatNetLearner(Learner[RatNetSettings]):
    presets = {"paper": paper, "small": small, "smoke": smoke}  # noqa: RUF012 (a ClassVar in Learner)
    slices = SLICES

    def __init__(self, settings: RatNetSettings, facts: Facts) -> None:
        super().__init__(settings, facts)
        if settings.needs_prior:
            self.regions = _recorded_regions(facts["prior"])
        else:
            self.regions = Regions(0, WHOLE_FRAME, WHOLE_FRAME)
        self.network = RatNet(settings, self.regions) if settings.network == "ratnet" else unet(settings)

    @classmethod
    def describe(cls, settings: RatNetSettings, study: Study) -> Facts:
        if not settings.needs_prior:
            return {}
        regions = study.regions(settings.threshold)
        return {"prior": asdict(regions)}

    def forward(self, batch: Batch, progress: Progress) -> dict[str, Tensor]:
        strength = self.settings.greys
        images = vary_greys(batch.images, strength) if strength else standardise(batch.images)
        images, masks = augment(images, batch.masks, self.settings, self.regions.suspicious)
        return losses(self._logits(images), masks)

    def logits(self, images: Tensor, organs: Sequence[str | None]) -> Tensor:
        return self._logits(standardise(images))

    def _logits(self, images: Tensor) -> Tensor:
        logits: Tensor = self.network(images.contiguous(memory_format=torch.channels_last))
        return logits.float() + LESION_LOG_ODDS


def _recorded_regions(prior: Facts) -> Regions:
    return Regions(prior["threshold"], Rectangle(**prior["suspicious"]), Rectangle(**prior["high_probability"]))


def losses(logits: Tensor, masks: Tensor) -> dict[str, Tensor]:
    """Half cross-entropy and half soft Dice, in a form that both small lesions and lesion-free slices teach."""
    bce = functional.binary_cross_entropy_with_logits(logits, masks)
    soft_dice = dice_loss(logits.sigmoid(), masks)
    return {"loss": (bce + soft_dice) / 2, "bce": bce, "soft_dice": soft_dice}


def dice_loss(probabilities: Tensor, masks: Tensor) -> Tensor:
    """One minus the soft Dice, as a mean over the slices with a lesion.

    They share the blame for what is found in the others, as in a volume. A lesion-free slice's own Dice is 0 whatever
    is found there, and Dice pooled over a batch overlooks small lesions.
    """
    overlap = (probabilities * masks).mean(PIXELS)
    predicted = probabilities.mean(PIXELS)
    true = masks.mean(PIXELS)
    with_lesion = true > 0
    weights = with_lesion / with_lesion.sum().clamp_min(1)
    false_alarms = (predicted * ~with_lesion).sum() * weights
    dice = (2 * overlap + SMOOTHING) / (predicted + false_alarms + true + SMOOTHING)
    return (weights * (1 - dice)).sum()
