"""Small learners, and batches for them."""

import pandas as pd
import torch
from busdata_trainers.data.batch import Batch
from busdata_trainers.learner import Study
from busdata_trainers.text_guided.learner import TextGuidedLearner
from busdata_trainers.text_guided.settings import smoke


def describe(settings, organ="breast", supervision="mask"):
    rows = pd.DataFrame({"organ": [organ], "source": ["folder"], "supervision": [supervision]})
    return TextGuidedLearner.describe(settings, Study(rows, None))


def learner(**changes):
    settings = smoke().changed(changes)
    torch.manual_seed(0)
    built = TextGuidedLearner(settings, describe(settings))
    built.initialise()
    return built


def batch(strong, weak, size=64):
    """Dark rectangles in noise."""
    count = strong + weak
    images = torch.randint(100, 200, (count, 1, size, size), generator=torch.Generator().manual_seed(0)).byte()
    masks = torch.zeros_like(images)
    masks[..., size // 4 : size // 2, size // 4 : 3 * size // 4] = 1
    images -= 90 * masks
    masks[strong:] = 0
    boxes = torch.tensor([0.25, 0.25, 0.75, 0.5]).repeat(count, 1, 1)
    return Batch(images, masks, boxes, ("breast", None, "liver", "ovary")[:count], strong)
