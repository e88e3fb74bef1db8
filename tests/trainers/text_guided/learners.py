"""Small pretrained backbones and learners, and batches for them."""

import pandas as pd
import torch
import transformers
from busdata_trainers.data.batches import Batch
from busdata_trainers.learner import Study
from busdata_trainers.text_guided.learner import TextGuidedLearner
from busdata_trainers.text_guided.settings import smoke

SIZES = {"hidden_size": 24, "num_hidden_layers": 3, "num_attention_heads": 2, "image_size": 32, "patch_size": 8}


def saved(folder, name, **options):
    torch.manual_seed(0)
    kind = getattr(transformers, name)
    model = kind(kind.config_class(**SIZES, intermediate_size=40, **options)).eval().requires_grad_(False)
    for weight in model.parameters():
        weight.normal_(std=0.3)
    model.save_pretrained(folder)
    return model


def assert_same(vit, model, size, tolerance=1e-4):
    images = torch.rand(2, 3, size, size)
    options = {"interpolate_pos_encoding": True} if model.config.model_type == "vit" else {}
    states = model.base_model((images - vit.mean) / vit.std, output_hidden_states=True, **options).hidden_states
    theirs = [state[:, -(vit.grid**2) :] for state in states[-3:]]
    torch.testing.assert_close([own.flatten(1, 2) for own in vit(images)], theirs, atol=tolerance, rtol=tolerance)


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
