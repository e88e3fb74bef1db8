"""SegFormer's encoder, the Mix Transformer. With a prior, each of its stages is a RATB."""

from torch import Tensor, nn
from torch.nn import functional

from busdata_trainers.learner import Regions
from busdata_trainers.ratnet.layers import Attention, to_cells, to_maps
from busdata_trainers.ratnet.regions import RegionAware
from busdata_trainers.ratnet.settings import STRIDES, RatNetSettings

SLICES = 3
MLP_RATIO = 4


class Embedding(nn.Module):
    """A strided convolution and a layer norm, from maps to maps."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int, padding: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding)
        self.norm = nn.LayerNorm(outputs)

    def forward(self, maps: Tensor) -> Tensor:
        return to_maps(self.norm(to_cells(self.convolution(maps))))


class SelfAttention(nn.Module):
    """Each key stands for `reduction` × `reduction` cells. A crop is padded to whole keys, so that none is lost."""

    def __init__(self, width: int, heads: int, reduction: int) -> None:
        super().__init__()
        self.reduction = reduction
        self.reduce = Embedding(width, width, reduction, reduction, 0) if reduction > 1 else None
        self.query, self.key, self.value, self.project = (nn.Linear(width, width) for _ in range(4))
        self.attention = Attention(heads, scale=(width // heads) ** -0.5)

    def forward(self, cells: Tensor) -> Tensor:
        sources = cells
        if self.reduce is not None:
            below, beside = (-length % self.reduction for length in cells.shape[1:3])
            sources = to_cells(self.reduce(to_maps(functional.pad(cells, (0, 0, 0, beside, 0, below)))))
        attended: Tensor = self.project(self.attention(self.query(cells), self.key(sources), self.value(sources)))
        return attended


class FeedForward(nn.Module):
    """Its depthwise convolution is all that tells the encoder where a cell lies."""

    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = MLP_RATIO * width
        self.widen = nn.Linear(width, hidden)
        self.depthwise = nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden)
        self.narrow = nn.Linear(hidden, width)

    def forward(self, cells: Tensor) -> Tensor:
        mixed: Tensor = self.narrow(functional.gelu(to_cells(self.depthwise(to_maps(self.widen(cells))))))
        return mixed


class Blocks(nn.Module):
    """A stage's transformer blocks and its last norm, from maps to maps."""

    def __init__(self, width: int, heads: int, depth: int, reduction: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), branch)
            for _ in range(depth)
            for branch in (SelfAttention(width, heads, reduction), FeedForward(width))
        )
        self.norm = nn.LayerNorm(width)

    def forward(self, maps: Tensor) -> Tensor:
        cells = to_cells(maps)
        for branch in self.branches:
            cells = cells + branch(cells)
        return to_maps(self.norm(cells))


def stage(index: int, settings: RatNetSettings, regions: Regions | None) -> nn.Sequential:
    width, side = settings.widths[index], settings.size // STRIDES[index]
    embedding = Embedding(settings.widths[index - 1], width, 3, 2, 1) if index else Embedding(SLICES, width, 7, 4, 3)
    blocks = Blocks(width, settings.heads[index], settings.depths[index], settings.key_reductions[index])
    return nn.Sequential(embedding, RegionAware(width, side, regions, settings.max_keys, blocks) if regions else blocks)
