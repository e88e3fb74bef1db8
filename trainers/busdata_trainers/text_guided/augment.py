"""The moves that teacher and student share, and the perturbations that only the student sees. All in float32."""

import math

import torch
from torch import Tensor

from busdata_trainers.data.augment import Geometry, blur, chance, uniform
from busdata_trainers.text_guided.settings import TextGuidedSettings

DEGREES = 15
# The paper names the changes below and gives no strengths. These leave a lesion plain to see.
PERSPECTIVE = 0.1
SPECKLE = 0.15  # the greatest deviation of the factor on a pixel
NOISE = 0.04  # and of what is added to it, as a share of white
SIGMA = (0.5, 1.5)  # pixels, of the blur and of the unsharp mask
GAMMA = 1.6  # and its reciprocal
LARGEST_LESION = 0.9  # of the frame's side; zooming stops there, so that the margin stays in view


def draw_moves(boxes: Tensor, settings: TextGuidedSettings) -> Tensor:
    """A matrix for each sample: a zoom about its lesion, then flips, a turn, a shift and perspective."""
    shift = (settings.shift, settings.shift)
    geometry = Geometry(mirror=0.5, upend=0.5 * settings.upend, degrees=DEGREES, shift=shift, perspective=PERSPECTIVE)
    return geometry.draw(len(boxes), boxes.device) @ _zooms(boxes[:, 0], settings)


def _zooms(box: Tensor, settings: TextGuidedSettings) -> Tensor:
    count, device = len(box), box.device
    zoom = _factors(*settings.zoom, count, device)
    aspect = _factors(1 / settings.aspect, settings.aspect, count, device).sqrt()
    sides = box[:, 2:] - box[:, :2]
    scales = torch.stack([zoom * aspect, zoom / aspect], 1).minimum((LARGEST_LESION / sides).clamp_min(1))
    centres = (box[:, :2] + box[:, 2:] - 1) * (sides > 0)
    matrices = torch.eye(3, device=device).repeat(count, 1, 1)
    matrices[:, :2, :2] = scales.diag_embed()
    matrices[:, :2, 2] = centres * (1 - scales)
    return matrices


def perturb(levels: Tensor) -> Tensor:
    """Speckle, noise, blur or sharpening, and gamma, on grey levels from 0 to 255. Each touches half the samples."""
    count, device = len(levels), levels.device

    def sometimes(amounts: Tensor) -> Tensor:
        return (amounts * chance(0.5, count, device)).view(-1, 1, 1, 1)

    images = levels / 255
    images = images * (1 + sometimes(uniform(0, SPECKLE, count, device)) * torch.randn_like(images))
    images = images + sometimes(uniform(0, NOISE, count, device)) * torch.randn_like(images)
    detail = images - blur(images, uniform(*SIGMA, count, device))
    images = images + sometimes(1 - 2.0 * chance(0.5, count, device)) * detail
    return 255 * images.clamp(0, 1) ** sometimes(_factors(1 / GAMMA, GAMMA, count, device).log()).exp()


def box_masks(boxes: Tensor, size: int) -> Tensor:
    """(samples, 1, size, size): 1 on each pixel whose centre is in a box. The thinnest box still marks one."""
    centres = (torch.arange(size, device=boxes.device) + 0.5) / size
    starts, ends = boxes[..., :2, None], boxes[..., 2:, None]
    within = ((centres - (starts + ends) / 2).abs() <= (ends - starts).clamp_min(1 / size) / 2) & (ends > starts)
    return (within[:, :, 0, None, :] & within[:, :, 1, :, None]).any(1, keepdim=True).float()


def _factors(low: float, high: float, count: int, device: torch.device) -> Tensor:
    """Uniform in the logarithm."""
    return uniform(math.log(low), math.log(high), count, device).exp()
