"""What the network's parts share."""

from torch import Tensor, nn
from torch.nn import functional


class BatchNorm(nn.BatchNorm2d):
    """One cell of one sample has no variance, so it takes the running statistics even in training."""

    def forward(self, input: Tensor) -> Tensor:
        if input.numel() > self.num_features:
            return super().forward(input)
        return functional.batch_norm(input, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)


class Attention(nn.Module):
    """Over (samples, rows, columns, channels). The attention matrix is never held in memory.

    The fused kernels need four dimensions, the last contiguous; with anything else torch silently builds the matrix.
    """

    def __init__(self, heads: int, scale: float) -> None:
        super().__init__()
        self.heads, self.scale = heads, scale

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        shape = len(queries), -1, self.heads, queries.shape[3] // self.heads
        by_head = [cells.contiguous().view(shape).transpose(1, 2) for cells in (queries, keys, values)]
        return self.attend(*by_head).transpose(1, 2).reshape(queries.shape)

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        return functional.scaled_dot_product_attention(queries, keys, values, scale=self.scale)


def convolution(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), BatchNorm(outputs), nn.ReLU(inplace=True))


def to_cells(maps: Tensor) -> Tensor:
    """Channels to the last dimension. Maps are stored channels-last, so neither this nor `to_maps` copies."""
    return maps.permute(0, 2, 3, 1)


def to_maps(cells: Tensor) -> Tensor:
    return cells.permute(0, 3, 1, 2)
