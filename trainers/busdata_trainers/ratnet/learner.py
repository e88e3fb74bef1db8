"""RAT-Net as the engine sees it: its prior, its input and its loss."""

from collections.abc import Sequence
from dataclasses import asdict

import torch
from torch import Tensor

from busdata.priors.rectangle import Rectangle
from busdata_trainers.data.batches import Batch
from busdata_trainers.learner import Facts, Learner, Progress, Regions, Study
from busdata_trainers.ratnet.augment import augment
from busdata_trainers.ratnet.encoder import SLICES
from busdata_trainers.ratnet.greys import standardise, vary_greys
from busdata_trainers.ratnet.loss import losses
from busdata_trainers.ratnet.network import RatNet, unet
from busdata_trainers.ratnet.settings import RatNetSettings, paper, small, smoke

FRAME = Rectangle(0, 0, 1, 1)
LESION_LOG_ODDS = -4  # added to the logits: about 2% of pixels are lesion, which no step then has to learn


class RatNetLearner(Learner[RatNetSettings]):
    presets = {"paper": paper, "small": small, "smoke": smoke}  # noqa: RUF012 (a ClassVar in Learner)
    slices = SLICES

    def __init__(self, settings: RatNetSettings, facts: Facts) -> None:
        super().__init__(settings, facts)
        self.regions = _regions(facts["prior"]) if settings.needs_prior else Regions(0, FRAME, FRAME)
        self.network = RatNet(settings, self.regions) if settings.network == "ratnet" else unet(settings)

    @classmethod
    def describe(cls, settings: RatNetSettings, study: Study) -> Facts:
        return {"prior": asdict(study.regions(settings.threshold))} if settings.needs_prior else {}

    def forward(self, batch: Batch, progress: Progress) -> dict[str, Tensor]:
        images = vary_greys(batch.images, self.settings.greys) if self.settings.greys else standardise(batch.images)
        images, masks = augment(images, batch.masks, self.settings, self.regions.suspicious)
        return losses(self._logits(images), masks)

    def logits(self, images: Tensor, organs: Sequence[str | None]) -> Tensor:
        return self._logits(standardise(images))

    def _logits(self, images: Tensor) -> Tensor:
        logits: Tensor = self.network(images.contiguous(memory_format=torch.channels_last))
        return logits.float() + LESION_LOG_ODDS


def _regions(prior: Facts) -> Regions:
    return Regions(prior["threshold"], Rectangle(**prior["suspicious"]), Rectangle(**prior["high_probability"]))
