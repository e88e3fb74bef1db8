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
        """Draw (count, 3, 3) matrices that take a point to its new place."""

        def spread(most: float) -> Tensor:
            return uniform(-most, most, count, device)

        def flip_sign(probability: float) -> Tensor:
            return 1 - 2.0 * chance(probability, count, device)

        sign_x = flip_sign(self.mirror)
        sign_y = flip_sign(self.upend)
        angle = spread(math.radians(self.degrees))
        zoom = uniform(*self.zoom, count, device)
        shift_x = spread(2 * self.shift[0])
        shift_y = spread(2 * self.shift[1])
        tilt_x = spread(self.perspective)
        tilt_y = spread(self.perspective)

        cos = zoom * angle.cos()
        sin = zoom * angle.sin()
        first_row = [sign_x * cos, -sign_y * sin, shift_x]
        second_row = [sign_x * sin, sign_y * cos, shift_y]
        third_row = [tilt_x, tilt_y, torch.ones_like(angle)]
        return torch.stack(first_row + second_row + third_row, 1).view(count, 3, 3)


def uniform(low: float, high: float, count: int, device: torch.device) -> Tensor:
    return torch.empty(count, device=device).uniform_(low, high)


def chance(probability: float, count: int, device: torch.device) -> Tensor:
    return torch.rand(count, device=device) < probability


def move(points: Tensor, matrices: Tensor) -> Tensor:
    """Take (samples, points, 2) to their new places."""
    moved = functional.pad(points, (0, 1), value=1.0) @ matrices.mT
    return moved[..., :2] / moved[..., 2:]


def warp(images: Tensor, matrices: Tensor) -> Tensor:
    """Move each image by its matrix: bilinearly, with 0 beyond the frame.

    Warp a mask as one more channel, and cut it at a half.
    """
    count, _, height, width = images.shape
    xs = _pixel_centres(width, images.device)
    ys = _pixel_centres(height, images.device)
    centres = torch.stack(torch.meshgrid(xs, ys, indexing="xy"), -1).view(1, -1, 2)
    inverses = torch.linalg.inv_ex(matrices).inverse
    sources = move(centres, inverses).view(count, height, width, 2)
    return functional.grid_sample(images, sources, align_corners=False)


def _pixel_centres(length: int, device: torch.device) -> Tensor:
    return (torch.arange(length, device=device) + 0.5) * (2 / length) - 1


def blur(images: Tensor, sigmas: Tensor, radius: int = 4) -> Tensor:
    """Blur each sample by a Gaussian of its own sigma, in pixels; 0 leaves it as it is."""
    count, channels, height, width = images.shape
    offsets = torch.arange(-radius, radius + 1, device=images.device)
    distances = offsets / sigmas.clamp_min(1e-3)[:, None]
    gaussians = (-0.5 * distances**2).softmax(1)
    kernels = gaussians.repeat_interleave(channels, 0)

    # Each channel of each sample is a group of one convolution: across, and then down.
    planes = functional.pad(images.reshape(1, -1, height, width), [radius] * 4, "replicate")
    planes = functional.conv2d(planes, kernels[:, None, None, :], groups=count * channels)
    planes = functional.conv2d(planes, kernels[:, None, :, None], groups=count * channels)
    return planes.reshape(images.shape)
