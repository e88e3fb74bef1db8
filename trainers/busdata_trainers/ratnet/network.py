"""RAT-Net's layers, the network that its settings assemble from them, and the U-Net that it is measured against.

Maps are (samples, channels, rows, columns), and cells are the same with the channels last. The attributes' names are
those of the tensors in stored checkpoints, and a seed's weights depend on the order in which layers are built.
"""

from collections.abc import Sequence
from math import ceil

import torch
from torch import Tensor, nn
from torch.nn import functional

from busdata.priors.rectangle import Rectangle
from busdata_trainers.learner import Regions
from busdata_trainers.ratnet.settings import STRIDES, PerStage, RatNetSettings

SLICES = 3
MLP_RATIO = 4
HEAD_DROPOUT = 0.1  # SegFormer's
FIRST_GAIN = 0.1  # of RAC's batch norm: the crop passes almost unchanged at first, yet all weights get a gradient


class RatNet(nn.Module):
    """Maps (samples, 3, size, size) to logits of that size. SegFormer's head takes no skip from a stem."""

    def __init__(self, settings: RatNetSettings, regions: Regions) -> None:
        super().__init__()
        stem_width = settings.stem_width
        has_decoder = settings.head == "decoder"
        skip_sizes = list(zip(settings.widths, STRIDES, strict=True))
        self.stem: nn.Module | None = None
        if has_decoder:
            self.stem = nn.Sequential(_convolution(SLICES, stem_width // 2), _convolution(stem_width // 2, stem_width))
            skip_sizes.insert(0, (stem_width, 1))

        self.stages = nn.ModuleList()
        for index in range(len(STRIDES)):
            self.stages.append(_encoder_stage(index, settings, regions))

        self.skips = nn.ModuleList()
        for width, stride in skip_sizes:
            if settings.rasab:
                self.skips.append(RegionAware(width, settings.size // stride, regions, settings.max_keys))
            else:
                self.skips.append(nn.Identity())

        self.head: nn.Module
        if has_decoder:
            self.head = Decoder(stem_width, settings.widths)
        else:
            self.head = SegFormerHead(settings.head_width, settings.widths)

    def forward(self, images: Tensor) -> Tensor:
        features = []
        if self.stem is not None:
            features.append(self.stem(images))
        maps = images
        for stage in self.stages:
            maps = stage(maps)
            features.append(maps)
        skips = [skip(maps) for skip, maps in zip(self.skips, features, strict=True)]
        logits: Tensor = self.head(skips)
        return logits


def unet(settings: RatNetSettings) -> nn.Module:
    """Build MONAI's U-Net, with batch norm like RAT-Net, so that the two differ in their layers alone."""
    with torch.device("cpu"):  # even while a model is only outlined, any tensor that an import makes must be real
        from monai.networks.nets.unet import UNet

    return UNet(2, SLICES, 1, settings.unet_widths, strides=(2, 2, 2, 2), num_res_units=2, norm="batch")


# The encoder: SegFormer's Mix Transformer.


def _encoder_stage(index: int, settings: RatNetSettings, regions: Regions) -> nn.Sequential:
    """Build an embedding and its transformer blocks. With `encoder_rac` they make the paper's RATB."""
    width = settings.widths[index]
    if index == 0:
        embedding = Embedding(SLICES, width, kernel=7, stride=4, padding=3)
    else:
        embedding = Embedding(settings.widths[index - 1], width, kernel=3, stride=2, padding=1)
    blocks = Blocks(width, settings.heads[index], settings.depths[index], settings.key_reductions[index])
    if not settings.encoder_rac:
        return nn.Sequential(embedding, blocks)
    side = settings.size // STRIDES[index]
    return nn.Sequential(embedding, RegionAware(width, side, regions, settings.max_keys, blocks))


class Embedding(nn.Module):
    """A strided convolution and a layer norm, from maps to maps."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int, padding: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding)
        self.norm = nn.LayerNorm(outputs)

    def forward(self, maps: Tensor) -> Tensor:
        cells = _to_cells(self.convolution(maps))
        return _to_maps(self.norm(cells))


class Blocks(nn.Module):
    """A stage's transformer blocks and its last norm, from maps to maps."""

    def __init__(self, width: int, heads: int, depth: int, reduction: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList()
        for _ in range(depth):
            self.branches.append(nn.Sequential(nn.LayerNorm(width), SelfAttention(width, heads, reduction)))
            self.branches.append(nn.Sequential(nn.LayerNorm(width), FeedForward(width)))
        self.norm = nn.LayerNorm(width)

    def forward(self, maps: Tensor) -> Tensor:
        cells = _to_cells(maps)
        for branch in self.branches:
            cells = cells + branch(cells)
        return _to_maps(self.norm(cells))


class SelfAttention(nn.Module):
    """Attention among cells, in which each key stands for `reduction` × `reduction` of them.

    A crop is padded to whole keys, so that no cell is lost.
    """

    def __init__(self, width: int, heads: int, reduction: int) -> None:
        super().__init__()
        self.reduction = reduction
        self.reduce = Embedding(width, width, reduction, reduction, 0) if reduction > 1 else None
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.project = nn.Linear(width, width)
        self.attention = Attention(heads, scale=(width // heads) ** -0.5)

    def forward(self, cells: Tensor) -> Tensor:
        sources = cells
        if self.reduce is not None:
            missing_rows = -cells.shape[1] % self.reduction
            missing_columns = -cells.shape[2] % self.reduction
            sources = functional.pad(cells, (0, 0, 0, missing_columns, 0, missing_rows))
            sources = _to_cells(self.reduce(_to_maps(sources)))
        attended = self.attention(self.query(cells), self.key(sources), self.value(sources))
        projected: Tensor = self.project(attended)
        return projected


class FeedForward(nn.Module):
    """SegFormer's Mix-FFN. Its depthwise convolution is all that tells the encoder where a cell lies."""

    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = MLP_RATIO * width
        self.widen = nn.Linear(width, hidden)
        self.depthwise = nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden)
        self.narrow = nn.Linear(hidden, width)

    def forward(self, cells: Tensor) -> Tensor:
        hidden = self.widen(cells)
        hidden = _to_cells(self.depthwise(_to_maps(hidden)))
        hidden = functional.gelu(hidden)
        mixed: Tensor = self.narrow(hidden)
        return mixed


# The region-aware parts.


class RegionAware(nn.Module):
    """RAC, then `blocks` on its crop alone, then replacement. With no blocks it is RASAB."""

    def __init__(self, width: int, side: int, regions: Regions, max_keys: int, blocks: nn.Module | None = None) -> None:
        super().__init__()
        self.rac = Rac(width, side, regions, max_keys)
        self.blocks = blocks or nn.Identity()
        self.replacement = Replacement(width, side, regions.suspicious)

    def forward(self, maps: Tensor) -> Tensor:
        crop = self.blocks(self.rac(maps))
        replaced: Tensor = self.replacement(maps, crop)
        return replaced


class Rac(nn.Module):
    """Crops the suspicious region of a `side` × `side` map, and lets it attend to the high-probability region."""

    def __init__(self, width: int, side: int, regions: Regions, max_keys: int) -> None:
        super().__init__()
        self.suspicious = regions.suspicious.slices(side, side)
        self.high_probability = regions.high_probability.slices(side, side)
        self.theta = nn.Conv2d(width, width // 2, 1)
        self.phi = nn.Conv2d(width, width // 2, 1)
        self.g = nn.Conv2d(width, width // 2, 1)
        self.pool = nn.MaxPool2d(_pool_size(*self.high_probability, max_keys), ceil_mode=True)
        self.attention = Attention(heads=1, scale=1)
        self.widen = nn.Conv2d(width // 2, width, 1)
        self.norm = BatchNorm(width)
        nn.init.constant_(self.norm.weight, FIRST_GAIN)

    def forward(self, maps: Tensor) -> Tensor:
        suspicious = _crop(maps, *self.suspicious)
        high_probability = _crop(maps, *self.high_probability)
        queries = self.theta(suspicious)
        keys = self.pool(self.phi(high_probability))
        values = self.pool(self.g(high_probability))
        attended = _to_maps(self.attention(_to_cells(queries), _to_cells(keys), _to_cells(values)))
        result: Tensor = suspicious + self.norm(self.widen(attended))
        return result


class Replacement(nn.Module):
    """Mixes a map with a copy of it that has a new suspicious region."""

    def __init__(self, width: int, side: int, suspicious: Rectangle) -> None:
        super().__init__()
        self.rows, self.columns = suspicious.slices(side, side)
        self.mix = nn.Sequential(nn.Conv2d(2 * width, width, 1), BatchNorm(width))

    def paste(self, maps: Tensor, crop: Tensor) -> Tensor:
        pasted = maps.clone()
        pasted[:, :, self.rows, self.columns] = crop
        return pasted

    def forward(self, maps: Tensor, crop: Tensor) -> Tensor:
        both = torch.cat([maps, self.paste(maps, crop)], 1)
        mixed: Tensor = self.mix(both)
        return mixed


def _crop(maps: Tensor, rows: slice, columns: slice) -> Tensor:
    return maps[:, :, rows, columns].contiguous(memory_format=torch.channels_last)


def _pool_size(rows: slice, columns: slice, max_keys: int) -> int:
    """The side of the keys' pooling: 2, or as much more as keeps a wide region within `max_keys`."""
    height = rows.stop - rows.start
    width = columns.stop - columns.start
    side = 2
    while ceil(height / side) * ceil(width / side) > max_keys:
        side += 1
    return side


# The heads, which take the skips, finest first, to logits.


class Decoder(nn.Module):
    """RAT-Net's head: five steps that each double the size. No skip is at half size, so none joins after the fourth."""

    def __init__(self, stem: int, widths: PerStage) -> None:
        super().__init__()
        first, second, third, fourth = widths
        self.steps = nn.ModuleList(
            [
                _convolution(fourth, third),
                _convolution(2 * third, second),
                _convolution(2 * second, first),
                _convolution(2 * first, first),
                _convolution(first, stem),
            ]
        )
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
    """Projects the four stages to one width, and fuses them at a quarter of the frame's size."""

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
        projected = []
        for project, skip, stride in zip(self.projections, skips, STRIDES, strict=True):
            projected.append(_enlarge(project(skip), stride // STRIDES[0]))
        logits = self.classify(torch.cat(projected, 1))
        return _enlarge(logits, STRIDES[0])


def _enlarge(maps: Tensor, factor: int) -> Tensor:
    """Upsample, keeping the dtype. CUDA's autocast gives float32, which would double the largest maps of a step."""
    return functional.interpolate(maps, scale_factor=factor, mode="bilinear").to(maps.dtype)


# The layers that these parts share.


class BatchNorm(nn.BatchNorm2d):
    """Batch norm that also trains on one cell of one sample. That has no variance, so the running statistics serve."""

    def forward(self, input: Tensor) -> Tensor:
        if input.numel() > self.num_features:
            return super().forward(input)
        return functional.batch_norm(input, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)


class Attention(nn.Module):
    """Attention over cells, which never holds its matrix in memory.

    The fused kernels need four dimensions, the last contiguous; with anything else torch silently builds the matrix.
    """

    def __init__(self, heads: int, scale: float) -> None:
        super().__init__()
        self.heads = heads
        self.scale = scale

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        attended = self.attend(self._by_head(queries), self._by_head(keys), self._by_head(values))
        return attended.transpose(1, 2).reshape(queries.shape)

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        return functional.scaled_dot_product_attention(queries, keys, values, scale=self.scale)

    def _by_head(self, cells: Tensor) -> Tensor:
        """Reshape cells to (samples, heads, cells, channels of a head)."""
        head_width = cells.shape[3] // self.heads
        return cells.contiguous().view(len(cells), -1, self.heads, head_width).transpose(1, 2)


def _convolution(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), BatchNorm(outputs), nn.ReLU(inplace=True))


def _to_cells(maps: Tensor) -> Tensor:
    """Put the channels last. Maps are stored channels-last, so neither this nor `_to_maps` copies."""
    return maps.permute(0, 2, 3, 1)


def _to_maps(cells: Tensor) -> Tensor:
    return cells.permute(0, 3, 1, 2)
