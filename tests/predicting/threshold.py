"""A model whose masks are known: the bright pixels of the slice before, of its own, or of the one after."""

from dataclasses import fields
from typing import ClassVar

import numpy as np
import torch
from busdata_trainers.engine.checkpoints import Checkpoint
from busdata_trainers.learner import Learner
from busdata_trainers.settings import Settings
from PIL import Image

from busdata.scoring.run import Card, Run

SIZE = 96  # a multiple of the sides of the tests' frames, so that resizing moves no edge


class Threshold(Learner):
    presets: ClassVar = {"smoke": lambda: Settings(size=SIZE, epochs=1, batch_size=1, learning_rate=1)}
    slices = 3

    def __init__(self, settings, facts):
        super().__init__(settings, facts)
        self.register_buffer("level", torch.zeros(1))

    @classmethod
    def describe(cls, settings, study):
        return {}

    def forward(self, batch, progress):
        return {"loss": self.logits(batch.images, batch.organs).mean()}

    def logits(self, images, organs):
        """It finds nothing in a liver."""
        levels = self.level + 255 * torch.tensor([organ == "liver" for organ in organs])
        return images[:, self.facts["slice"], None].float() - levels[:, None, None, None]


def write_run(folder, level=127.5, step=0):
    run = Run(folder)
    known = {"model": "threshold", "preset": "smoke", "settings": {}, "axes": [], "facts": {"slice": 1 + step}}
    run.write(Card(**{field.name: None for field in fields(Card)} | known))
    Checkpoint({"level": torch.tensor([level])}, {}).write(run.best)
    return folder


def lesions(count=6, height=32, width=48):
    """Each frame has a box of its own, which no flip or turn leaves in place."""
    masks = np.zeros((count, height, width), np.uint8)
    for at, mask in enumerate(masks):
        mask[2 + at % 9 : 12 + at % 9, 4 : 14 + at % 17] = 1
    return masks


def scans(masks):
    return masks * np.uint8(215) + np.uint8(20)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def load(*paths):
    masks = np.array([Image.open(path) for path in paths])
    assert set(np.unique(masks)) <= {0, 255}
    return masks // 255


def listing(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
