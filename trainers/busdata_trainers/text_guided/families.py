"""Hugging Face's ViT, BEiT and DINOv2 checkpoints, read by the names in their files, which outlast its classes'."""

import json
from typing import Any

import torch
from torch import Tensor

from busdata.errors import BusdataError
from busdata_trainers.text_guided.positions import resize_offsets, resize_positions
from busdata_trainers.text_guided.pretrained import find_file, read_config, read_tensors, weights_file
from busdata_trainers.text_guided.stock import Stock
from busdata_trainers.text_guided.vit import IMAGENET, Shape

FAMILIES = ("vit", "beit", "dinov2", "dinov2_with_registers")
ADVICE = "Name a ViT, a BEiT or a DINOv2 in transformers' format, such as facebook/dinov2-small."
HALVES = (0.5,) * 3, (0.5,) * 3  # the mean and standard deviation that ViT and BEiT expect, unless they name others
TABLE = "relative_position_bias.relative_position_bias_table"

VIT = {"norm1": "layernorm_before", "norm2": "layernorm_after", "fc1": "intermediate.dense", "fc2": "output.dense"}
DINO = {"norm1": "norm1", "norm2": "norm2", "fc1": "mlp.fc1", "fc2": "mlp.fc2"}
SWIGLU = DINO | {"fc1": "mlp.weights_in", "fc2": "mlp.weights_out"}


def shape_of(name: str) -> Shape:
    try:
        config = read_config(name)
    except ImportError as error:
        raise BusdataError(f"The backbone '{name}' is for another library, such as timm. {ADVICE}") from error
    if config.model_type not in FAMILIES:
        raise BusdataError(f"The backbone '{name}' is a {config.model_type}. {ADVICE}")
    if config.hidden_act != "gelu" or config.num_channels != 3 or not isinstance(config.patch_size, int):
        raise BusdataError(f"The backbone '{name}' is unusual. Name one with GELU, three channels and square patches.")
    dino = config.model_type.startswith("dinov2")
    path = find_file(name, "preprocessor_config.json")
    stated = json.loads(path.read_bytes()) if path else {}
    mean, std = IMAGENET if dino else HALVES
    return Shape(
        width=config.hidden_size,
        depth=config.num_hidden_layers,
        heads=config.num_attention_heads,
        hidden=_dino_hidden(config) if dino else config.intermediate_size,
        patch=config.patch_size,
        eps=config.layer_norm_eps,
        mean=stated.get("image_mean", mean),
        std=stated.get("image_std", std),
        positions=getattr(config, "use_absolute_position_embeddings", True),
        shared_offsets=getattr(config, "use_shared_relative_position_bias", False),
        block_offsets=getattr(config, "use_relative_position_bias", False),
        registers=config.num_register_tokens if config.model_type == "dinov2_with_registers" else 0,
        swiglu=dino and config.use_swiglu_ffn,
    )


def _dino_hidden(config: Any) -> int:
    hidden = int(config.hidden_size * config.mlp_ratio)
    return (int(hidden * 2 / 3) + 7) // 8 * 8 if config.use_swiglu_ffn else hidden


def read(name: str, revision: str | None, shape: Shape, grid: int) -> dict[str, Tensor]:
    """Under the names of our ViT. A task's head, the pooler and the final norm are left out."""
    config = read_config(name)
    saved = read_tensors(weights_file(name, revision))
    stock = Stock({key.removeprefix(f"{config.model_type}."): tensor for key, tensor in saved.items()}, name)
    tensors = _embeddings(stock, shape, grid)
    for number in range(shape.depth):
        own = _block(stock, f"encoder.layer.{number}", config, shape, grid)
        tensors |= {f"blocks.{number}.{key}": tensor for key, tensor in own.items()}
    outside = [key for key in stock.tensors if not key.startswith(("embeddings.", "encoder."))]
    stock.close([*outside, "embeddings.mask_token", *(key for key in stock.tensors if key.endswith("position_index"))])
    return tensors


def _embeddings(stock: Stock, shape: Shape, grid: int) -> dict[str, Tensor]:
    tensors = stock.layer("embeddings.patch_embeddings.projection", "patches")
    leading = stock.take("embeddings.cls_token")
    if shape.positions:
        positions = stock.take("embeddings.position_embeddings")
        leading = leading + positions[:, :1]
        tensors["positions"] = resize_positions(positions[:, 1:], grid, antialias=shape.registers > 0)
    if shape.registers:
        leading = torch.cat([leading, stock.take("embeddings.register_tokens")], 1)
    if shape.shared_offsets:
        tensors["offsets"] = resize_offsets(stock.take(f"encoder.{TABLE}"), grid)
    return tensors | {"leading": leading}


def _block(stock: Stock, block: str, config: Any, shape: Shape, grid: int) -> dict[str, Tensor]:
    dino, beit = config.model_type.startswith("dinov2"), config.model_type == "beit"
    tensors = stock.layer(f"{block}.attention.output.dense", "proj")
    for ours, theirs in (SWIGLU if shape.swiglu else DINO if dino else VIT).items():
        tensors |= stock.layer(f"{block}.{theirs}", ours)

    attention, parts = f"{block}.attention.attention", ("query", "key", "value")
    biased = ("query", "value") if beit else parts if config.qkv_bias else ()
    tensors["qkv.weight"] = torch.cat([stock.take(f"{attention}.{part}.weight") for part in parts])
    biases = [stock.take(f"{attention}.{part}.bias") if part in biased else torch.zeros(shape.width) for part in parts]
    tensors["qkv.bias"] = torch.cat(biases)
    if shape.block_offsets:
        tensors["offsets"] = resize_offsets(stock.take(f"{attention}.{TABLE}"), grid)

    scaled = dino or (beit and config.layer_scale_init_value > 0)
    for half in (1, 2):
        scale = f"{block}.layer_scale{half}.lambda1" if dino else f"{block}.lambda_{half}"
        tensors[f"scale{half}"] = stock.take(scale) if scaled else torch.ones(shape.width)
    return tensors
