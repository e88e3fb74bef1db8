"""Random changes to whole batches, on their device. Points are (x, y), from −1 to 1 between a frame's outer edges."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Geometry:
    """The range of the random moves. Call it and `warp` outside autocast: bfloat16 misses a pixel by several."""

    mirror: float = 0  # the chance of a left-right flip
    upend: float = 0  # and of a top-bottom one
    degrees: float = 0
    zoom: tuple[float, float] = (1, 1)  # above 1 it crops
    shift: tuple[float, float] = (0, 0)  # across and down, as shares of the frame
    perspective: float = 0  # the most by which one edge grows or shrinks, as a share

    def draw(self, count: int, device: torch.device) -> Tensor:
        """(count, 3, 3) matrices that take a point to its new place."""

        def spread(most: float) -> Tensor:
            return uniform(-most, most, count, device)

        across, down = (1 - 2.0 * chance(flip, count, device) for flip in (self.mirror, self.upend))
        angle, zoom = spread(math.radians(self.degrees)), uniform(*self.zoom, count, device)
        cos, sin = zoom * angle.cos(), zoom * angle.sin()
        rows = [
            *(across * cos, -down * sin, spread(2 * self.shift[0])),
            *(across * sin, down * cos, spread(2 * self.shift[1])),
            *(spread(self.perspective), spread(self.perspective), torch.ones_like(angle)),
        ]
        return torch.stack(rows, 1).view(count, 3, 3)


def uniform(low: float, high: float, count: int, device: torch.device) -> Tensor:
    return torch.empty(count, device=device).uniform_(low, high)


def chance(probability: float, count: int, device: torch.device) -> Tensor:
    return torch.rand(count, device=device) < probability


def move(points: Tensor, matrices: Tensor) -> Tensor:
    """(samples, points, 2) to their new places."""
    moved = functional.pad(points, (0, 1), value=1.0) @ matrices.mT
    return moved[..., :2] / moved[..., 2:]


def warp(images: Tensor, matrices: Tensor) -> Tensor:
    """Bilinear, and 0 beyond the frame. Warp a mask as one more channel, and cut it at a half."""
    count, _, height, width = images.shape
    ys, xs = ((torch.arange(n, device=images.device) + 0.5) * (2 / n) - 1 for n in (height, width))
    centres = torch.stack(torch.meshgrid(xs, ys, indexing="xy"), -1).view(1, -1, 2)
    sources = move(centres, torch.linalg.inv_ex(matrices).inverse).view(count, height, width, 2)
    return functional.grid_sample(images, sources, align_corners=False)


def blur(images: Tensor, sigmas: Tensor, radius: int = 4) -> Tensor:
    """A Gaussian of each sample's own sigma, in pixels; 0 leaves it as it is."""
    count, channels, height, width = images.shape
    offsets = torch.arange(-radius, radius + 1, device=images.device)
    kernels = (-0.5 * (offsets / sigmas.clamp_min(1e-3)[:, None]) ** 2).softmax(1).repeat_interleave(channels, 0)
    planes = functional.pad(images.reshape(1, -1, height, width), [radius] * 4, "replicate")
    for kernel in (kernels[:, None, None, :], kernels[:, None, :, None]):
        planes = functional.conv2d(planes, kernel, groups=count * channels)
    return planes.reshape(images.shape)
