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
    """Draw a matrix for each sample: a zoom about its lesion, then flips, a turn, a shift and perspective."""
    geometry = Geometry(
        mirror=0.5,
        upend=0.5 if settings.upend else 0,
        degrees=DEGREES,
        shift=(settings.shift, settings.shift),
        perspective=PERSPECTIVE,
    )
    moves = geometry.draw(len(boxes), boxes.device)
    zooms = _draw_zooms(boxes[:, 0], settings)
    return moves @ zooms


def _draw_zooms(box: Tensor, settings: TextGuidedSettings) -> Tensor:
    """Draw matrices that stretch each sample about the centre of its box, or of its frame if it has none."""
    count, device = len(box), box.device
    zoom = _log_uniform(*settings.zoom, count, device)
    aspect = _log_uniform(1 / settings.aspect, settings.aspect, count, device).sqrt()
    sides = box[:, 2:] - box[:, :2]
    largest_scales = (LARGEST_LESION / sides).clamp_min(1)
    scales = torch.stack([zoom * aspect, zoom / aspect], 1).minimum(largest_scales)
    centres = (box[:, :2] + box[:, 2:] - 1) * (sides > 0)
    matrices = torch.eye(3, device=device).repeat(count, 1, 1)
    matrices[:, :2, :2] = scales.diag_embed()
    matrices[:, :2, 2] = centres * (1 - scales)
    return matrices


def perturb(levels: Tensor) -> Tensor:
    """Add speckle, noise, blur or sharpening, and gamma to grey levels from 0 to 255. Each touches half the samples."""
    count, device = len(levels), levels.device

    def sometimes(amounts: Tensor) -> Tensor:
        """Zero about half of the samples' amounts."""
        return (amounts * chance(0.5, count, device)).view(-1, 1, 1, 1)

    images = levels / 255
    speckle = sometimes(uniform(0, SPECKLE, count, device))
    images = images * (1 + speckle * torch.randn_like(images))

    noise = sometimes(uniform(0, NOISE, count, device))
    images = images + noise * torch.randn_like(images)

    detail = images - blur(images, uniform(*SIGMA, count, device))
    blur_or_sharpen = 1 - 2.0 * chance(0.5, count, device)  # −1 takes the detail away, and 1 doubles it
    images = images + sometimes(blur_or_sharpen) * detail

    log_gamma = _log_uniform(1 / GAMMA, GAMMA, count, device).log()
    gamma = sometimes(log_gamma).exp()
    return 255 * images.clamp(0, 1) ** gamma


def box_masks(boxes: Tensor, size: int) -> Tensor:
    """Fill boxes as (samples, 1, size, size): 1 on each pixel whose centre is in one. The thinnest still marks one."""
    pixel_centres = (torch.arange(size, device=boxes.device) + 0.5) / size
    starts = boxes[..., :2, None]
    ends = boxes[..., 2:, None]
    distances = (pixel_centres - (starts + ends) / 2).abs()
    half_sides = (ends - starts).clamp_min(1 / size) / 2
    within = (distances <= half_sides) & (ends > starts)  # padding has no extent
    in_columns = within[:, :, 0, None, :]
    in_rows = within[:, :, 1, :, None]
    return (in_columns & in_rows).any(1, keepdim=True).float()


def _log_uniform(low: float, high: float, count: int, device: torch.device) -> Tensor:
    return uniform(math.log(low), math.log(high), count, device).exp()
