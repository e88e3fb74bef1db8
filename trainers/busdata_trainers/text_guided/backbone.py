"""The backbone that the settings name: its facts before a run, and its weights at the start of one."""

from dataclasses import asdict

from busdata.errors import BusdataError
from busdata_trainers.learner import Facts
from busdata_trainers.text_guided import families, usfm
from busdata_trainers.text_guided.pretrained import RANDOM, loading, origin
from busdata_trainers.text_guided.settings import UNTRAINED, TextGuidedSettings
from busdata_trainers.text_guided.vit import IMAGENET, Shape, ViT

TINY = Shape(32, 3, 2, 64, 8, 1e-6, *IMAGENET)


def describe_backbone(settings: TextGuidedSettings) -> Facts:
    name = settings.backbone
    if name == UNTRAINED:
        shape, source = TINY, RANDOM
    elif usfm.names_usfm(name):
        shape, source = usfm.SHAPE, usfm.origin(name)
    else:
        with loading("backbone", name):
            shape, source = families.shape_of(name), origin(name)
    return source | {"shape": asdict(shape), "blocks": _fitting_blocks(settings, shape)}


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
