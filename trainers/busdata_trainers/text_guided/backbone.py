"""The backbone that the settings name: its facts before a run, and its weights at the start of one."""

from dataclasses import asdict
from pathlib import Path

import torch

from busdata.errors import BusdataError
from busdata_trainers.learner import Facts
from busdata_trainers.text_guided import families, usfm
from busdata_trainers.text_guided.pretrained import RANDOM, WEIGHT_FILES, loading, origin
from busdata_trainers.text_guided.settings import UNTRAINED, TextGuidedSettings
from busdata_trainers.text_guided.vit import IMAGENET, Shape, ViT

TINY = Shape(32, 3, 2, 64, 8, 1e-6, *IMAGENET)


def describe_backbone(settings: TextGuidedSettings) -> Facts:
    """It tries the weights, so that a bad file is refused before a run's folder is made."""
    name = settings.backbone
    if (path := Path(name)).name in WEIGHT_FILES:
        raise BusdataError(f"The backbone {name} is one file of a model. Name its folder: --set backbone={path.parent}")
    if name == UNTRAINED:
        shape, source = TINY, RANDOM
    elif usfm.names_usfm(name):
        shape, source = usfm.SHAPE, usfm.origin(name)
    else:
        with loading("backbone", name):
            shape, source = families.shape_of(name), origin(name)
    facts: Facts = source | {"shape": asdict(shape), "blocks": _fitting_blocks(settings, shape)}
    with torch.device("meta"):  # only the names and shapes are tried
        vit = ViT(shape, settings.size, facts["blocks"])
    load_backbone(vit, facts)
    return facts


def _fitting_blocks(settings: TextGuidedSettings, shape: Shape) -> list[int]:
    blocks = list(settings.blocks or (max(shape.depth - back, 1) for back in (2, 1, 0)))
    if settings.size % shape.patch:
        raise BusdataError(
            f"The size {settings.size} is no multiple of the backbone's patch of {shape.patch} pixels. "
            f"Pass --set size={settings.size + -settings.size % shape.patch}."
        )
    if max(blocks) > shape.depth:
        raise BusdataError(f"The backbone has {shape.depth} blocks, so blocks cannot be {blocks}. Choose earlier ones.")
    if settings.tune_blocks > max(blocks):
        raise BusdataError(f"Only {max(blocks)} blocks are in use, so tune_blocks cannot be {settings.tune_blocks}.")
    return blocks


def load_backbone(vit: ViT, facts: Facts) -> None:
    name = facts["source"]
    if name == UNTRAINED:
        return
    if usfm.names_usfm(name):
        tensors = usfm.read(name, vit.grid)
    else:
        with loading("backbone", name):
            tensors = families.read(name, facts["revision"], Shape(**facts["shape"]), vit.grid)
    for key, own in vit.state_dict().items():
        if tensors[key].shape != own.shape:
            raise BusdataError(
                f"In {name}, {key} has the shape {list(tensors[key].shape)}, not {list(own.shape)}. Download it again."
            )
        own.copy_(tensors[key])
