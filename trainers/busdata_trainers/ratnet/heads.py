"""From the skips, finest first, to logits: RAT-Net's decoder, or SegFormer's own head."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from busdata_trainers.ratnet.layers import BatchNorm, convolution
from busdata_trainers.ratnet.settings import STRIDES, PerStage

HEAD_DROPOUT = 0.1  # SegFormer's


class Decoder(nn.Module):
    """Five steps that each double the size. There is no skip at half size, so none joins after the fourth."""

    def __init__(self, stem: int, widths: PerStage) -> None:
        super().__init__()
        first, second, third, fourth = widths
        sizes = [(fourth, third), (2 * third, second), (2 * second, first), (2 * first, first), (first, stem)]
        self.steps = nn.ModuleList(convolution(*size) for size in sizes)
        self.classify = nn.Conv2d(2 * stem, 1, 3, padding=1)

    def forward(self, skips: Sequence[Tensor]) -> Tensor:
        stem, first, second, third, maps = skips
        for step, skip in zip(self.steps, (third, second, first, None, stem), strict=True):
            maps = _enlarge(step(maps), 2)
            if skip is not None:
                maps = torch.cat([maps, skip], 1)
        logits: Tensor = self.classify(maps)
        return logits


class SegFormerHead(nn.Module):
    """The four stages, projected to one width and fused at a quarter of the frame's size."""

    def __init__(self, width: int, widths: PerStage) -> None:
        super().__init__()
        self.projections = nn.ModuleList(nn.Conv2d(inputs, width, 1) for inputs in widths)
        self.classify = nn.Sequential(
            nn.Conv2d(len(widths) * width, width, 1, bias=False),
            BatchNorm(width),
            nn.ReLU(inplace=True),
            nn.Dropout2d(HEAD_DROPOUT),
            nn.Conv2d(width, 1, 1),
        )

    def forward(self, skips: Sequence[Tensor]) -> Tensor:
        projected = [
            _enlarge(project(skip), stride // STRIDES[0])
            for project, skip, stride in zip(self.projections, skips, STRIDES, strict=True)
        ]
        return _enlarge(self.classify(torch.cat(projected, 1)), STRIDES[0])


def _enlarge(maps: Tensor, factor: int) -> Tensor:
    """CUDA's autocast interpolates in float32, which would double the largest maps that a step keeps."""
    return functional.interpolate(maps, scale_factor=factor, mode="bilinear").to(maps.dtype)
