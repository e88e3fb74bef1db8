"""From three channels and a prompt's tokens to logits."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from busdata_trainers.text_guided.attention import attend
from busdata_trainers.text_guided.settings import GROUPS, HEADS, TextGuidedSettings
from busdata_trainers.text_guided.vit import Shape, ViT

LESION_LOGIT = -2.5  # where the output starts: a lesion covers under a tenth of a frame


class Text(NamedTuple):
    tokens: Tensor  # (samples, tokens, width)
    real: Tensor  # (samples, tokens): False on padding


class Scale(nn.Module):
    """One block's tokens as a map, doubled in size so many times."""

    def __init__(self, source: int, width: int, doublings: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(source), nn.Linear(source, width))
        self.enlarge = nn.Sequential()
        for done in range(doublings):
            if done:
                self.enlarge.extend([nn.GroupNorm(GROUPS, width), nn.GELU()])
            self.enlarge.append(nn.ConvTranspose2d(width, width, 2, 2))

    def forward(self, tokens: Tensor) -> Tensor:
        enlarged: Tensor = self.enlarge(self.project(tokens).permute(0, 3, 1, 2))
        return enlarged


class CrossAttention(nn.Module):
    """Section 3.4: each pixel asks the prompt's tokens."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.enter, self.text, self.leave = (nn.Linear(width, width) for _ in range(3))
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.feed = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))

    def forward(self, features: Tensor, text: Text) -> Tensor:
        pixels, words = self.enter(features.flatten(2).mT), self.text(text.tokens)
        query, key, value = (
            tokens.unflatten(2, (HEADS, -1)).transpose(1, 2)
            for tokens in (self.query(pixels), self.key(words), self.value(words))
        )
        unpadded = torch.where(text.real, 0.0, -torch.inf)[:, None, None]
        pixels = self.norm1(pixels + self.out(attend(query, key, value, unpadded)))
        pixels = self.norm2(pixels + self.feed(pixels))
        fused: Tensor = self.leave(pixels).unflatten(1, features.shape[2:]).permute(0, 3, 1, 2)
        return fused


class Decoder(nn.Module):
    """Section 3.5: each scale is refined, and a learned gate mixes it with the coarser ones."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.refine = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, width, 1), *_convolution(width), *_convolution(width)) for _ in range(3)
        )
        self.gates = nn.ModuleList(nn.Conv2d(2 * width, width, 1) for _ in range(2))
        self.logit = nn.Conv2d(width, 1, 1)
        nn.init.constant_(self.logit.get_parameter("bias"), LESION_LOGIT)

    def forward(self, scales: Sequence[Tensor]) -> Tensor:
        *finer, fused = (refine(scale) for refine, scale in zip(self.refine, scales, strict=True))
        for gate, fine in zip(self.gates, reversed(finer), strict=True):
            coarse = functional.interpolate(fused, fine.shape[2:], mode="bilinear")
            fused = coarse + gate(torch.cat([fine, coarse], 1)).sigmoid() * (fine - coarse)
        logits: Tensor = self.logit(fused)
        return logits


class Network(nn.Module):
    def __init__(self, settings: TextGuidedSettings, shape: Shape, blocks: Sequence[int], text_width: int) -> None:
        super().__init__()
        width = settings.width
        self.backbone = ViT(shape, settings.size, blocks).requires_grad_(False)
        self.backbone.patches.requires_grad_(settings.tune_patches)
        self.backbone.blocks[max(blocks) - settings.tune_blocks :].requires_grad_(True)
        self.scales = nn.ModuleList(Scale(shape.width, width, doublings) for doublings in (2, 1, 0))
        if settings.text:
            self.adapter = nn.Sequential(
                nn.Linear(text_width, width), nn.GELU(), nn.Linear(width, width), nn.LayerNorm(width)
            )
            self.fusions = nn.ModuleList(CrossAttention(width) for _ in self.scales)
        self.decoder = Decoder(width)

    def forward(self, images: Tensor, text: Text | None) -> Tensor:
        """Float32 logits of the images' size."""
        scales = [scale(tokens) for scale, tokens in zip(self.scales, self.backbone(images), strict=True)]
        if text is not None:
            adapted = Text(self.adapter(text.tokens), text.real)
            scales = [fuse(scale, adapted) for fuse, scale in zip(self.fusions, scales, strict=True)]
        logits: Tensor = functional.interpolate(self.decoder(scales).float(), images.shape[2:], mode="bilinear")
        return logits


def _convolution(width: int) -> list[nn.Module]:
    return [nn.Conv2d(width, width, 3, padding=1, bias=False), nn.GroupNorm(GROUPS, width), nn.ReLU()]
