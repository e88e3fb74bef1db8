"""Read the pretrained backbone that the settings name into our ViT: its facts before a run, and its weights.

It is the Universal Ultrasound Foundation Model's file, or a ViT, BEiT or DINOv2 in transformers' format. Those are read
by the names in their files, which outlast the names in transformers' classes.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from busdata.errors import BusdataError
from busdata_trainers.learner import Facts
from busdata_trainers.text_guided.pretrained import (
    RANDOM,
    WEIGHT_FILES,
    find_file,
    loading,
    origin,
    read_config,
    read_tensors,
    sha256,
    weights_file,
)
from busdata_trainers.text_guided.settings import UNTRAINED, TextGuidedSettings
from busdata_trainers.text_guided.vit import IMAGENET, Shape, ViT, offset_count, resize_offsets, resize_positions

UNTRAINED_SHAPE = Shape(width=32, depth=3, heads=2, hidden=64, patch=8, eps=1e-6, mean=IMAGENET[0], std=IMAGENET[1])


def describe_backbone(settings: TextGuidedSettings) -> Facts:
    """Find the backbone's origin, shape and tapped blocks.

    It tries the weights, so that a bad file is refused before a run's folder is made.
    """
    name = settings.backbone
    path = Path(name)
    if path.name in WEIGHT_FILES:
        raise BusdataError(f"The backbone {name} is one file of a model. Name its folder: --set backbone={path.parent}")
    if name == UNTRAINED:
        shape = UNTRAINED_SHAPE
        source = RANDOM
    elif names_usfm(name):
        shape = USFM_SHAPE
        source = _usfm_origin(name)
    else:
        with loading("backbone", name):
            shape = _transformers_shape(name)
            source = origin(name)
    blocks = _tapped_blocks(settings, shape)
    facts: Facts = source | {"shape": asdict(shape), "blocks": blocks}
    with torch.device("meta"):  # only the names and shapes are tried
        vit = ViT(shape, settings.size, blocks)
    load_backbone(vit, facts)
    return facts


def _tapped_blocks(settings: TextGuidedSettings, shape: Shape) -> list[int]:
    """The blocks that give the three scales. Settings that do not fit the backbone are refused."""
    last_three = [max(shape.depth - back, 1) for back in (2, 1, 0)]
    blocks = list(settings.blocks or last_three)
    if settings.size % shape.patch:
        next_multiple = settings.size + -settings.size % shape.patch
        raise BusdataError(
            f"The size {settings.size} is no multiple of the backbone's patch of {shape.patch} pixels. "
            f"Pass --set size={next_multiple}."
        )
    if max(blocks) > shape.depth:
        raise BusdataError(f"The backbone has {shape.depth} blocks, so blocks cannot be {blocks}. Choose earlier ones.")
    if settings.tune_blocks > max(blocks):
        raise BusdataError(f"Only {max(blocks)} blocks are in use, so tune_blocks cannot be {settings.tune_blocks}.")
    return blocks


def load_backbone(vit: ViT, facts: Facts) -> None:
    """Copy the weights that `describe_backbone` found into `vit`."""
    name = facts["source"]
    if name == UNTRAINED:
        return
    if names_usfm(name):
        tensors = _read_usfm(name, vit.grid)
    else:
        with loading("backbone", name):
            tensors = _read_transformers(name, facts["revision"], Shape(**facts["shape"]), vit.grid)
    for key, target in vit.state_dict().items():
        saved = tensors[key]
        if saved.shape != target.shape:
            raise BusdataError(
                f"In {name}, {key} has the shape {list(saved.shape)}, not {list(target.shape)}. Download it again."
            )
        target.copy_(saved)


class _SavedTensors:
    """A pretrained file's tensors, each of which must be taken once."""

    def __init__(self, tensors: Mapping[str, Tensor], source: str) -> None:
        self.remaining = dict(tensors)
        self.source = source

    def take(self, name: str) -> Tensor:
        if name not in self.remaining:
            raise self.error(f"lacks the tensor {name}")
        return self.remaining.pop(name)

    def take_layer(self, theirs: str, ours: str) -> dict[str, Tensor]:
        """Take a layer's weight and bias, under our name for it."""
        return {f"{ours}.weight": self.take(f"{theirs}.weight"), f"{ours}.bias": self.take(f"{theirs}.bias")}

    def require_all_taken(self, unused: Iterable[str]) -> None:
        unknown = sorted(self.remaining.keys() - set(unused))
        if unknown:
            raise self.error(f"has the unknown tensor {unknown[0]}")

    def error(self, fault: str) -> BusdataError:
        return BusdataError(f"The backbone {self.source} {fault}. Download it again, or name another.")


# USFM, which is a BEiT ViT-B/16 pretrained at 224.

USFM_SHAPE = Shape(
    width=768,
    depth=12,
    heads=12,
    hidden=3072,
    patch=16,
    eps=1e-6,
    mean=IMAGENET[0],
    std=IMAGENET[1],
    positions=False,
    shared_offsets=True,
)
USFM_GRID = 14
USFM_SHA256 = "d5fdab3edd140e4ca61471bb4087f91cd7ff2ce270db71b9cab30feda881bd17"  # as others report it
USFM_UNUSED = ("rel_pos_bias.relative_position_index", "mask_token", "norm.weight", "norm.bias")
USFM_LAYERS = {"norm1": "norm1", "norm2": "norm2", "proj": "attn.proj", "fc1": "mlp.fc1", "fc2": "mlp.fc2"}


def names_usfm(backbone: str) -> bool:
    return backbone.endswith(".pth") or Path(backbone).expanduser().is_file()


def _usfm_origin(backbone: str) -> Facts:
    path = Path(backbone).expanduser()
    if not path.is_file():
        raise BusdataError(
            f"USFM's weights are not at {path}. Download USFM_latest.pth (CC BY-NC 4.0) from the link at "
            "github.com/openmedlab/USFM and pass --set backbone=PATH, or use --preset small, which needs no such file."
        )
    return {"source": backbone, "revision": None, "sha256": sha256(path), "licence": "CC BY-NC 4.0"}


def _read_usfm(backbone: str, grid: int) -> dict[str, Tensor]:
    """Read its weights under the names of our ViT."""
    saved = _SavedTensors(read_tensors(Path(backbone).expanduser()), backbone)
    table = saved.take("rel_pos_bias.relative_position_bias_table")
    if table.shape != (offset_count(USFM_GRID), USFM_SHAPE.heads):
        raise saved.error(f"has a table of relative positions of shape {list(table.shape)}")
    tensors = {"leading": saved.take("cls_token"), "offsets": resize_offsets(table, grid)}
    tensors |= saved.take_layer("patch_embed.proj", "patches")
    for number in range(USFM_SHAPE.depth):
        block = f"blocks.{number}"
        for ours, theirs in USFM_LAYERS.items():
            tensors |= saved.take_layer(f"{block}.{theirs}", f"{block}.{ours}")
        query_bias = saved.take(f"{block}.attn.q_bias")
        value_bias = saved.take(f"{block}.attn.v_bias")
        tensors[f"{block}.qkv.bias"] = torch.cat([query_bias, torch.zeros_like(query_bias), value_bias])
        tensors[f"{block}.qkv.weight"] = saved.take(f"{block}.attn.qkv.weight")
        tensors[f"{block}.scale1"] = saved.take(f"{block}.gamma_1")
        tensors[f"{block}.scale2"] = saved.take(f"{block}.gamma_2")
    saved.require_all_taken(USFM_UNUSED)
    return tensors


# ViT, BEiT and DINOv2 in transformers' format.

FAMILIES = ("vit", "beit", "dinov2", "dinov2_with_registers")
ADVICE = "Name a ViT, a BEiT or a DINOv2 in transformers' format, such as facebook/dinov2-small."
HALVES = (0.5,) * 3, (0.5,) * 3  # the mean and standard deviation that ViT and BEiT expect, unless they name others
OFFSET_TABLE = "relative_position_bias.relative_position_bias_table"

VIT_LAYERS = {
    "norm1": "layernorm_before",
    "norm2": "layernorm_after",
    "fc1": "intermediate.dense",
    "fc2": "output.dense",
}
DINO_LAYERS = {"norm1": "norm1", "norm2": "norm2", "fc1": "mlp.fc1", "fc2": "mlp.fc2"}
SWIGLU_LAYERS = DINO_LAYERS | {"fc1": "mlp.weights_in", "fc2": "mlp.weights_out"}


def _transformers_shape(name: str) -> Shape:
    """Read the architecture from the model's configuration. One that our ViT cannot host is refused."""
    try:
        config = read_config(name)
    except ImportError as error:
        raise BusdataError(f"The backbone '{name}' is for another library, such as timm. {ADVICE}") from error
    if config.model_type not in FAMILIES:
        raise BusdataError(f"The backbone '{name}' is a {config.model_type}. {ADVICE}")
    if config.hidden_act != "gelu" or config.num_channels != 3 or not isinstance(config.patch_size, int):
        raise BusdataError(f"The backbone '{name}' is unusual. Name one with GELU, three channels and square patches.")
    is_dino = config.model_type.startswith("dinov2")
    path = find_file(name, "preprocessor_config.json")
    preprocessor = json.loads(path.read_bytes()) if path else {}
    mean, std = IMAGENET if is_dino else HALVES
    return Shape(
        width=config.hidden_size,
        depth=config.num_hidden_layers,
        heads=config.num_attention_heads,
        hidden=_dino_hidden(config) if is_dino else config.intermediate_size,
        patch=config.patch_size,
        eps=config.layer_norm_eps,
        mean=preprocessor.get("image_mean", mean),
        std=preprocessor.get("image_std", std),
        positions=getattr(config, "use_absolute_position_embeddings", True),
        shared_offsets=getattr(config, "use_shared_relative_position_bias", False),
        block_offsets=getattr(config, "use_relative_position_bias", False),
        registers=config.num_register_tokens if config.model_type == "dinov2_with_registers" else 0,
        swiglu=is_dino and config.use_swiglu_ffn,
    )


def _dino_hidden(config: Any) -> int:
    """The width of DINOv2's feed-forward layers. SwiGLU's is two thirds, rounded up to a multiple of 8."""
    hidden = int(config.hidden_size * config.mlp_ratio)
    if config.use_swiglu_ffn:
        return (int(hidden * 2 / 3) + 7) // 8 * 8
    return hidden


def _read_transformers(name: str, revision: str | None, shape: Shape, grid: int) -> dict[str, Tensor]:
    """Read its weights under the names of our ViT. A task's head, the pooler and the final norm are left out."""
    config = read_config(name)
    in_file = read_tensors(weights_file(name, revision))
    unprefixed = {key.removeprefix(f"{config.model_type}."): tensor for key, tensor in in_file.items()}
    saved = _SavedTensors(unprefixed, name)
    tensors = _take_embeddings(saved, shape, grid)
    for number in range(shape.depth):
        for key, tensor in _take_block(saved, f"encoder.layer.{number}", config, shape, grid).items():
            tensors[f"blocks.{number}.{key}"] = tensor
    unused = ["embeddings.mask_token"]
    for key in saved.remaining:
        if not key.startswith(("embeddings.", "encoder.")) or key.endswith("position_index"):
            unused.append(key)
    saved.require_all_taken(unused)
    return tensors


def _take_embeddings(saved: _SavedTensors, shape: Shape, grid: int) -> dict[str, Tensor]:
    tensors = saved.take_layer("embeddings.patch_embeddings.projection", "patches")
    leading = saved.take("embeddings.cls_token")
    if shape.positions:
        positions = saved.take("embeddings.position_embeddings")
        leading = leading + positions[:, :1]
        tensors["positions"] = resize_positions(positions[:, 1:], grid, antialias=shape.registers > 0)
    if shape.registers:
        leading = torch.cat([leading, saved.take("embeddings.register_tokens")], 1)
    if shape.shared_offsets:
        tensors["offsets"] = resize_offsets(saved.take(f"encoder.{OFFSET_TABLE}"), grid)
    tensors["leading"] = leading
    return tensors


def _take_block(saved: _SavedTensors, block: str, config: Any, shape: Shape, grid: int) -> dict[str, Tensor]:
    is_dino = config.model_type.startswith("dinov2")
    is_beit = config.model_type == "beit"
    if shape.swiglu:
        layers = SWIGLU_LAYERS
    elif is_dino:
        layers = DINO_LAYERS
    else:
        layers = VIT_LAYERS
    tensors = saved.take_layer(f"{block}.attention.output.dense", "proj")
    for ours, theirs in layers.items():
        tensors |= saved.take_layer(f"{block}.{theirs}", ours)

    attention = f"{block}.attention.attention"
    parts = ("query", "key", "value")
    tensors["qkv.weight"] = torch.cat([saved.take(f"{attention}.{part}.weight") for part in parts])
    biases = []
    for part in parts:
        has_bias = part != "key" if is_beit else config.qkv_bias
        biases.append(saved.take(f"{attention}.{part}.bias") if has_bias else torch.zeros(shape.width))
    tensors["qkv.bias"] = torch.cat(biases)
    if shape.block_offsets:
        tensors["offsets"] = resize_offsets(saved.take(f"{attention}.{OFFSET_TABLE}"), grid)

    for half in (1, 2):
        if is_dino:
            scale = saved.take(f"{block}.layer_scale{half}.lambda1")
        elif is_beit and config.layer_scale_init_value > 0:
            scale = saved.take(f"{block}.lambda_{half}")
        else:
            scale = torch.ones(shape.width)
        tensors[f"scale{half}"] = scale
    return tensors
