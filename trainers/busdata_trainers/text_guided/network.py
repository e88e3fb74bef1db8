"""The network, from three channels and a prompt's tokens to logits, and its pairing with a mean teacher.

The attributes' names are those of the tensors in stored checkpoints, and a seed's weights depend on the order in which
layers are built.
"""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from busdata_trainers.text_guided.settings import GROUPS, HEADS, TextGuidedSettings
from busdata_trainers.text_guided.vit import Shape, ViT, attend

LESION_LOGIT = -2.5  # where the output starts: a lesion covers under a tenth of a frame


class Text(NamedTuple):
    """Each sample's embedded prompt."""

    tokens: Tensor  # (samples, tokens, width)
    real: Tensor  # (samples, tokens): False on padding


class Network(nn.Module):
    """A mostly frozen backbone, three scales from its blocks, the prompt fused into each, and a decoder."""

    def __init__(self, settings: TextGuidedSettings, shape: Shape, blocks: Sequence[int], text_width: int) -> None:
        super().__init__()
        width = settings.width
        self.backbone = ViT(shape, settings.size, blocks).requires_grad_(False)
        self.backbone.patches.requires_grad_(settings.tune_patches)
        first_tuned = max(blocks) - settings.tune_blocks
        self.backbone.blocks[first_tuned:].requires_grad_(True)
        self.scales = nn.ModuleList(Scale(shape.width, width, doublings) for doublings in (2, 1, 0))
        if settings.text:
            self.adapter = nn.Sequential(
                nn.Linear(text_width, width), nn.GELU(), nn.Linear(width, width), nn.LayerNorm(width)
            )
            self.fusions = nn.ModuleList(CrossAttention(width) for _ in self.scales)
        self.decoder = Decoder(width)

    def forward(self, images: Tensor, text: Text | None) -> Tensor:
        """Predict float32 logits of the images' size."""
        scales = [scale(tokens) for scale, tokens in zip(self.scales, self.backbone(images), strict=True)]
        if text is not None:
            adapted = Text(self.adapter(text.tokens), text.real)
            scales = [fuse(scale, adapted) for fuse, scale in zip(self.fusions, scales, strict=True)]
        coarse_logits = self.decoder(scales).float()
        logits: Tensor = functional.interpolate(coarse_logits, images.shape[2:], mode="bilinear")
        return logits


class Scale(nn.Module):
    """Turns one block's tokens into a map, and doubles its size so many times."""

    def __init__(self, source: int, width: int, doublings: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(source), nn.Linear(source, width))
        self.enlarge = nn.Sequential()
        for index in range(doublings):
            if index > 0:
                self.enlarge.extend([nn.GroupNorm(GROUPS, width), nn.GELU()])
            self.enlarge.append(nn.ConvTranspose2d(width, width, 2, 2))

    def forward(self, tokens: Tensor) -> Tensor:
        maps = self.project(tokens).permute(0, 3, 1, 2)
        enlarged: Tensor = self.enlarge(maps)
        return enlarged


class CrossAttention(nn.Module):
    """Lets each pixel attend to the prompt's tokens (section 3.4)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.enter = nn.Linear(width, width)
        self.text = nn.Linear(width, width)
        self.leave = nn.Linear(width, width)
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.out = nn.Linear(width, width)
        self.norm1 = nn.LayerNorm(width)
        self.norm2 = nn.LayerNorm(width)
        self.feed = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))

    def forward(self, features: Tensor, text: Text) -> Tensor:
        pixels = self.enter(features.flatten(2).mT)
        words = self.text(text.tokens)
        query = _by_head(self.query(pixels))
        key = _by_head(self.key(words))
        value = _by_head(self.value(words))
        padding_bias = torch.where(text.real, 0.0, -torch.inf)[:, None, None]
        pixels = self.norm1(pixels + self.out(attend(query, key, value, padding_bias)))
        pixels = self.norm2(pixels + self.feed(pixels))
        fused: Tensor = self.leave(pixels)
        return torch.unflatten(fused, 1, features.shape[2:]).permute(0, 3, 1, 2)


def _by_head(tokens: Tensor) -> Tensor:
    """Reshape (samples, tokens, width) to (samples, heads, tokens, width of a head)."""
    return torch.unflatten(tokens, 2, (HEADS, -1)).transpose(1, 2)


class Decoder(nn.Module):
    """Refines each scale, and mixes it with the coarser ones through a learned gate (section 3.5)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.refine = nn.ModuleList(_refinement(width) for _ in range(3))
        self.gates = nn.ModuleList(nn.Conv2d(2 * width, width, 1) for _ in range(2))
        self.logit = nn.Conv2d(width, 1, 1)
        nn.init.constant_(self.logit.get_parameter("bias"), LESION_LOGIT)

    def forward(self, scales: Sequence[Tensor]) -> Tensor:
        refined = [refine(scale) for refine, scale in zip(self.refine, scales, strict=True)]
        fused = refined.pop()  # the coarsest
        for gate, fine in zip(self.gates, reversed(refined), strict=True):
            coarse = functional.interpolate(fused, fine.shape[2:], mode="bilinear")
            fine_share = gate(torch.cat([fine, coarse], 1)).sigmoid()
            fused = coarse + fine_share * (fine - coarse)
        logits: Tensor = self.logit(fused)
        return logits


def _refinement(width: int) -> nn.Sequential:
    layers = nn.Sequential(nn.Conv2d(width, width, 1))
    for _ in range(2):
        layers.extend([nn.Conv2d(width, width, 3, padding=1, bias=False), nn.GroupNorm(GROUPS, width), nn.ReLU()])
    return layers


class MeanTeacher(nn.Module):
    """A student with its moving average, which shares the student's frozen weights in memory and in a checkpoint."""

    def __init__(self, student: Network) -> None:
        super().__init__()
        self.frozen = []
        shared = {}  # deepcopy takes these for copied already
        for name, weight in student.named_parameters():
            if not weight.requires_grad:
                self.frozen.append(name)
                shared[id(weight)] = weight
        self.student = student
        self.teacher = deepcopy(student, shared).requires_grad_(False)
        self.register_state_dict_post_hook(_drop_shared)  # type: ignore[no-untyped-call]
        self.register_load_state_dict_pre_hook(_restore_shared)  # type: ignore[no-untyped-call]

    @torch.no_grad()
    def update_teacher(self, decay: float) -> None:
        """Move the teacher towards the student. At a decay of 0 it becomes the student."""
        averages: list[Tensor] = []
        weights: list[Tensor] = []
        for average, weight in zip(self.teacher.parameters(), self.student.parameters(), strict=True):
            if weight.requires_grad:
                averages.append(average)
                weights.append(weight)
        torch._foreach_lerp_(averages, weights, 1 - decay)


def _drop_shared(pair: MeanTeacher, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name in pair.frozen:
        del state[f"{prefix}teacher.{name}"]


def _restore_shared(pair: MeanTeacher, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name in pair.frozen:
        state[f"{prefix}teacher.{name}"] = pair.student.get_parameter(name)
