"""The text-guided model as the engine sees it: a student that learns from masks, and from boxes through its teacher."""

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

import pandas as pd
import torch
from torch import Tensor, nn

from busdata_trainers.data.augment import warp
from busdata_trainers.data.batches import Batch
from busdata_trainers.learner import Facts, Learner, Progress, Study
from busdata_trainers.settings import Settings
from busdata_trainers.text_guided.augment import box_masks, draw_moves, perturb
from busdata_trainers.text_guided.backbone import load_backbone
from busdata_trainers.text_guided.channels import three_channels
from busdata_trainers.text_guided.losses import dice_focal, ramp, total_loss, weak_loss
from busdata_trainers.text_guided.network import MeanTeacher, Network, Text
from busdata_trainers.text_guided.prompts import PromptBank
from busdata_trainers.text_guided.settings import TextGuidedSettings, paper, small, smoke
from busdata_trainers.text_guided.study import choose_rows, gather_facts
from busdata_trainers.text_guided.vit import Shape


class TextGuidedLearner(Learner[TextGuidedSettings]):
    presets: ClassVar[Mapping[str, Callable[[], Settings]]] = {"small": small, "paper": paper, "smoke": smoke}
    slices = 1

    def __init__(self, settings: TextGuidedSettings, facts: Facts) -> None:
        super().__init__(settings, facts)
        shape = Shape(**facts["backbone"]["shape"])
        blocks = facts["backbone"]["blocks"]
        text_width = facts["text_encoder"]["width"] if settings.text else 0
        self.pair = MeanTeacher(Network(settings, shape, blocks, text_width))
        self.prompts = PromptBank(facts["text_encoder"]) if settings.text else None

    @classmethod
    def choose(cls, settings: TextGuidedSettings, rows: pd.DataFrame) -> pd.DataFrame:
        return choose_rows(settings, rows)

    @classmethod
    def describe(cls, settings: TextGuidedSettings, study: Study) -> Facts:
        return gather_facts(settings, study)

    def initialise(self) -> None:
        load_backbone(self.pair.student.backbone, self.facts["backbone"])
        self.pair.update_teacher(decay=0)
        if self.prompts is not None:
            self.prompts.embed()

    def forward(self, batch: Batch, progress: Progress) -> dict[str, Tensor]:
        settings = self.settings
        strong = batch.strong  # so many samples, at the front, have masks
        with _in_float32(batch.images):
            moves = draw_moves(batch.boxes, settings)
            planes = torch.cat([batch.images, batch.masks], 1).float()
            clean, masks = warp(planes, moves).chunk(2, 1)
            unperturbed = 0 if settings.perturb_strong else strong
            perturbed = clean
            if unperturbed < len(batch):
                perturbed = torch.cat([clean[:unperturbed], perturb(clean[unperturbed:])])
        text = self._text(batch.organs, at_random=True)
        logits = self.pair.student(self._channels(perturbed), text)

        strong_losses = dice_focal(logits[:strong], (masks[:strong] > 0.5).float())
        weak_losses = logits.new_zeros(len(batch) - strong)
        if strong < len(batch) and progress.epoch >= settings.weak_after_epochs:
            weak_text = None
            if text is not None:  # copies, since a compiled teacher would compile anew for each offset of a view
                weak_text = Text(text.tokens[strong:].clone(), text.real[strong:].clone())
            with torch.no_grad():
                probabilities = self.pair.teacher(self._channels(clean[strong:]), weak_text).sigmoid()
            with _in_float32(logits):
                boxes = box_masks(batch.boxes[strong:], settings.size)
                weak_losses = weak_loss(logits[strong:], probabilities, boxes, moves[strong:])

        weak_weight = ramp(*settings.weak_weight, progress)
        return {
            "loss": total_loss(strong_losses, weak_losses, weak_weight),
            "strong": strong_losses.detach().sum() / len(batch),
            "weak": weak_losses.detach().sum() / len(batch),
        }

    def logits(self, images: Tensor, organs: Sequence[str | None]) -> Tensor:
        network = self.pair.teacher if self.settings.predictor == "teacher" else self.pair.student
        channels = self._channels(images.float())
        text = self._text(organs, at_random=False)
        logits: Tensor = network(channels, text)
        if self.settings.mirror_average:
            mirrored = network(channels.flip(3), text).flip(3)
            logits = (logits + mirrored) / 2
        return logits

    def parameter_count(self) -> int:
        return sum(weight.numel() for weight in self.pair.student.parameters())

    def networks(self) -> list[nn.Module]:
        return [self.pair.student, self.pair.teacher]

    def learning_rates(self) -> list[tuple[list[nn.Parameter], float]]:
        in_backbone = set(self.pair.student.backbone.parameters())
        head = []
        backbone = []
        for weight in self.parameters():
            if not weight.requires_grad:
                continue
            if weight in in_backbone:
                backbone.append(weight)
            else:
                head.append(weight)
        return [(head, self.settings.learning_rate), (backbone, self.settings.backbone_learning_rate)]

    def after_step(self, progress: Progress) -> None:
        self.pair.update_teacher(decay=ramp(*self.settings.ema, progress))

    def _channels(self, levels: Tensor) -> Tensor:
        """Turn grey levels into the network's three channels, from 0 to 1."""
        with _in_float32(levels):
            levels = levels.round()
            if self.settings.channels:
                return three_channels(levels)
            return levels.expand(-1, 3, -1, -1) / 255

    def _text(self, organs: Sequence[str | None], at_random: bool) -> Text | None:
        if self.prompts is None:
            return None
        return self.prompts.pick([organ or self.settings.organ for organ in organs], at_random)


def _in_float32(tensor: Tensor) -> torch.autocast:
    """Turn autocast off on this tensor's device."""
    return torch.autocast(tensor.device.type, enabled=False)
