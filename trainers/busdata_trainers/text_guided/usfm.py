"""The Universal Ultrasound Foundation Model's checkpoint, which is a BEiT ViT-B/16 pretrained at 224."""

from pathlib import Path

import torch
from torch import Tensor

from busdata.errors import BusdataError
from busdata_trainers.learner import Facts
from busdata_trainers.text_guided.positions import offset_count, resize_offsets
from busdata_trainers.text_guided.pretrained import read_tensors, sha256
from busdata_trainers.text_guided.stock import Stock
from busdata_trainers.text_guided.vit import IMAGENET, Shape

SHAPE = Shape(768, 12, 12, 3072, 16, 1e-6, *IMAGENET, positions=False, shared_offsets=True)
GRID = 14
SHA256 = "d5fdab3edd140e4ca61471bb4087f91cd7ff2ce270db71b9cab30feda881bd17"  # as others report it
UNUSED = ("rel_pos_bias.relative_position_index", "mask_token", "norm.weight", "norm.bias")
LAYERS = {"norm1": "norm1", "norm2": "norm2", "attn.proj": "proj", "mlp.fc1": "fc1", "mlp.fc2": "fc2"}


def names_usfm(backbone: str) -> bool:
    return backbone.endswith(".pth") or Path(backbone).expanduser().is_file()


def origin(backbone: str) -> Facts:
    path = Path(backbone).expanduser()
    if not path.is_file():
        raise BusdataError(
            f"USFM's weights are not at {path}. Download USFM_latest.pth (CC BY-NC 4.0) from the link at "
            "github.com/openmedlab/USFM and pass --set backbone=PATH, or use --preset small, which needs no such file."
        )
    return {"source": backbone, "revision": None, "sha256": sha256(path), "licence": "CC BY-NC 4.0"}


def read(backbone: str, grid: int) -> dict[str, Tensor]:
    """Under the names of our ViT."""
    stock = Stock(read_tensors(Path(backbone).expanduser()), backbone)
    table = stock.take("rel_pos_bias.relative_position_bias_table")
    if table.shape != (offset_count(GRID), SHAPE.heads):
        raise stock.refusal(f"has a table of relative positions of shape {list(table.shape)}")
    tensors = {"leading": stock.take("cls_token"), "offsets": resize_offsets(table, grid)}
    tensors |= stock.layer("patch_embed.proj", "patches")
    for block in (f"blocks.{number}" for number in range(SHAPE.depth)):
        for theirs, ours in LAYERS.items():
            tensors |= stock.layer(f"{block}.{theirs}", f"{block}.{ours}")
        query, value = stock.take(f"{block}.attn.q_bias"), stock.take(f"{block}.attn.v_bias")
        tensors[f"{block}.qkv.bias"] = torch.cat([query, torch.zeros_like(query), value])
        tensors[f"{block}.qkv.weight"] = stock.take(f"{block}.attn.qkv.weight")
        tensors |= {f"{block}.scale{half}": stock.take(f"{block}.gamma_{half}") for half in (1, 2)}
    stock.close(UNUSED)
    return tensors
