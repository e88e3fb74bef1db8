"""The text-guided model as the engine sees it."""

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
from busdata_trainers.text_guided.facts import gather_facts
from busdata_trainers.text_guided.losses import dice_focal, ramp, total_loss, weak_loss
from busdata_trainers.text_guided.network import Network, Text
from busdata_trainers.text_guided.rows import choose_rows
from busdata_trainers.text_guided.settings import TextGuidedSettings, paper, small, smoke
from busdata_trainers.text_guided.teacher import MeanTeacher
from busdata_trainers.text_guided.text import PromptBank
from busdata_trainers.text_guided.vit import Shape


class TextGuidedLearner(Learner[TextGuidedSettings]):
    presets: ClassVar[Mapping[str, Callable[[], Settings]]] = {"small": small, "paper": paper, "smoke": smoke}
    slices = 1

    def __init__(self, settings: TextGuidedSettings, facts: Facts) -> None:
        super().__init__(settings, facts)
        shape, blocks = Shape(**facts["backbone"]["shape"]), facts["backbone"]["blocks"]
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
        self.pair.follow(0)
        if self.prompts is not None:
            self.prompts.embed()

    def forward(self, batch: Batch, progress: Progress) -> dict[str, Tensor]:
        settings, strong = self.settings, batch.strong
        with _in_float32(batch.images):
            moves = draw_moves(batch.boxes, settings)
            clean, masks = warp(torch.cat([batch.images, batch.masks], 1).float(), moves).chunk(2, 1)
            spared = 0 if settings.perturb_strong else strong
            seen = torch.cat([clean[:spared], perturb(clean[spared:])]) if spared < len(batch) else clean
        text = self._text(batch.organs, at_random=True)
        logits = self.pair.student(self._channels(seen), text)

        strong_losses = dice_focal(logits[:strong], (masks[:strong] > 0.5).float())
        weak_losses = logits.new_zeros(len(batch) - strong)
        if strong < len(batch) and progress.epoch >= settings.weak_after_epochs:
            # Copies, since a compiled teacher would compile anew for each offset of a view.
            weak_text = text and Text(text.tokens[strong:].clone(), text.real[strong:].clone())
            with torch.no_grad():
                chances = self.pair.teacher(self._channels(clean[strong:]), weak_text).sigmoid()
            with _in_float32(logits):
                boxes = box_masks(batch.boxes[strong:], settings.size)
                weak_losses = weak_loss(logits[strong:], chances, boxes, moves[strong:])
        return {
            "loss": total_loss(strong_losses, weak_losses, ramp(*settings.weak_weight, progress)),
            "strong": strong_losses.detach().sum() / len(batch),
            "weak": weak_losses.detach().sum() / len(batch),
        }

    def logits(self, images: Tensor, organs: Sequence[str | None]) -> Tensor:
        network = self.pair.teacher if self.settings.predictor == "teacher" else self.pair.student
        channels, text = self._channels(images.float()), self._text(organs, at_random=False)
        logits: Tensor = network(channels, text)
        if self.settings.mirror_average:
            logits = (logits + network(channels.flip(3), text).flip(3)) / 2
        return logits

    def parameter_count(self) -> int:
        return sum(weight.numel() for weight in self.pair.student.parameters())

    def networks(self) -> list[nn.Module]:
        return [self.pair.student, self.pair.teacher]

    def learning_rates(self) -> list[tuple[list[nn.Parameter], float]]:
        backbone = set(self.pair.student.backbone.parameters())
        trained = [weight for weight in self.parameters() if weight.requires_grad]
        return [
            ([weight for weight in trained if weight not in backbone], self.settings.learning_rate),
            ([weight for weight in trained if weight in backbone], self.settings.backbone_learning_rate),
        ]

    def after_step(self, progress: Progress) -> None:
        self.pair.follow(ramp(*self.settings.ema, progress))

    def _channels(self, levels: Tensor) -> Tensor:
        with _in_float32(levels):
            levels = levels.round()
            return three_channels(levels) if self.settings.channels else levels.expand(-1, 3, -1, -1) / 255

    def _text(self, organs: Sequence[str | None], at_random: bool) -> Text | None:
        if self.prompts is None:
            return None
        return self.prompts.pick([organ or self.settings.organ for organ in organs], at_random)


def _in_float32(beside: Tensor) -> torch.autocast:
    return torch.autocast(beside.device.type, enabled=False)
