"""RAT-Net, assembled as its switches say, and the U-Net that it is measured against."""

import torch
from torch import Tensor, nn

from busdata_trainers.learner import Regions
from busdata_trainers.ratnet.encoder import SLICES, stage
from busdata_trainers.ratnet.heads import Decoder, SegFormerHead
from busdata_trainers.ratnet.layers import convolution
from busdata_trainers.ratnet.regions import RegionAware
from busdata_trainers.ratnet.settings import STRIDES, RatNetSettings


class RatNet(nn.Module):
    """From (samples, 3, size, size) to logits of that size. SegFormer's head takes no skip from a stem."""

    def __init__(self, settings: RatNetSettings, regions: Regions) -> None:
        super().__init__()
        stem, decodes = settings.stem_width, settings.head == "decoder"
        self.stem = nn.Sequential(convolution(SLICES, stem // 2), convolution(stem // 2, stem)) if decodes else None
        self.stages = nn.ModuleList(
            stage(index, settings, regions if settings.encoder_rac else None) for index in range(len(STRIDES))
        )
        skips = [(stem, 1)] * decodes + list(zip(settings.widths, STRIDES, strict=True))
        self.skips = nn.ModuleList(
            RegionAware(width, settings.size // stride, regions, settings.max_keys) if settings.rasab else nn.Identity()
            for width, stride in skips
        )
        self.head = Decoder(stem, settings.widths) if decodes else SegFormerHead(settings.head_width, settings.widths)

    def forward(self, images: Tensor) -> Tensor:
        found, maps = [] if self.stem is None else [self.stem(images)], images
        for encode in self.stages:
            maps = encode(maps)
            found.append(maps)
        logits: Tensor = self.head([skip(maps) for skip, maps in zip(self.skips, found, strict=True)])
        return logits


def unet(settings: RatNetSettings) -> nn.Module:
    """With batch norm like RAT-Net, so that the two differ in their layers alone."""
    with torch.device("cpu"):  # even while a model is only outlined, any tensor that an import makes must be real
        from monai.networks.nets.unet import UNet

    return UNet(2, SLICES, 1, settings.unet_widths, strides=(2, 2, 2, 2), num_res_units=2, norm="batch")
