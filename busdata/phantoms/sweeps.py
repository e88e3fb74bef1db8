"""Draw what a probe sees as it moves through a breast: the frames of a video, or the slices of an ABUS volume."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from busdata.phantoms.tissue import BEAM_SIGMAS, DEFAULT_SIZE, GRID, Field, Phantom, draw_anatomy

ANATOMY_FRAMES = 24  # the tissue is wholly new after this many frames: about a second of video
SPECKLE_FRAMES = 4  # speckle changes within a beam's width, far sooner than anatomy
SPECKLE_DECIBELS = 2.2  # its standard deviation, about as in a still phantom
LESION_DECIBELS, LESION_CONTRAST = -9, 0.35  # a lesion is dark, and keeps this share of the tissue's pattern
VOLUME_SHAPE = (24, 96, 136)  # slices, rows and columns
VOLUME_LESION = (0.64, 0.33, 0.29)  # its centre as shares of those three, so that a swapped or flipped axis shows
VOLUME_LESION_REACH = 0.14  # of the slices, on each side of its centre


@dataclass(frozen=True)
class Volume:
    """A volume and its lesion's mask, both indexed by slice, row (depth) and column (lateral)."""

    voxels: NDArray[np.uint8]
    mask: NDArray[np.bool_]


def draw_video(label: str, length: int, size: tuple[int, int] = DEFAULT_SIZE, seed: int = 0) -> Iterator[Phantom]:
    """Draw a video's frames at (height, width). The lesion is in all of them, and is largest half-way."""
    rng = np.random.default_rng([seed, *b"video"])
    depth, across = rng.uniform(0.3, (0.5, 0.7))
    radii = _lesion_radii(length, middle=0.5, reach=0.7)
    return _sweep(label, radii, (depth, across), size, rng)


def draw_slices(label: str, shape: tuple[int, int, int] = VOLUME_SHAPE, seed: int = 0) -> Iterator[Phantom]:
    """Draw the slices of `draw_volume`, one at a time. Most of them miss the lesion."""
    rng = np.random.default_rng([seed, *b"volume"])
    middle, depth, across = VOLUME_LESION
    radii = _lesion_radii(shape[0], middle, VOLUME_LESION_REACH)
    return _sweep(label, radii, (depth, across), shape[1:], rng)


def draw_volume(label: str, shape: tuple[int, int, int] = VOLUME_SHAPE, seed: int = 0) -> Volume:
    """Draw an ABUS volume of (slices, rows, columns)."""
    volume = Volume(np.empty(shape, np.uint8), np.zeros(shape, bool))
    for index, phantom in enumerate(draw_slices(label, shape, seed)):
        volume.voxels[index] = phantom.image
        for lesion in phantom.lesions:
            volume.mask[index] |= lesion
    return volume


def _lesion_radii(length: int, middle: float, reach: float) -> Field:
    """Give the radius of a unit ball in each frame that cuts it, and 0 in the others."""
    distance = (np.arange(length) - int(middle * length)) / (reach * length)
    return np.sqrt(np.maximum(1 - distance**2, 0))


def _sweep(
    label: str, radii: Field, centre: tuple[float, float], size: tuple[int, int], rng: Generator
) -> Iterator[Phantom]:
    """Draw a frame for each of the lesion's `radii`, while tissue and speckle drift."""
    outline = draw_anatomy(label, 1, rng).lesions[0]
    fat_grey, grey_per_decibel = rng.uniform(65, 115), rng.uniform(4.8, 6.5)
    tissue_rng, speckle_rng = rng.spawn(2)
    echoes = _drift(lambda: draw_anatomy("normal", 0, tissue_rng).echo, ANATOMY_FRAMES)
    speckles = _drift(lambda: _speckle(size, speckle_rng), SPECKLE_FRAMES)
    for radius, echo, speckle in zip(radii, echoes, speckles, strict=False):
        lesions: tuple[NDArray[np.bool_], ...] = ()
        if radius and label != "normal":
            inside = _section(outline, radius, centre)
            echo = echo + inside * (LESION_DECIBELS - (1 - LESION_CONTRAST) * echo)
            lesions = (cv2.resize(inside, size[::-1]) > 0.5,)
        decibels = cv2.resize(echo, size[::-1])
        image = cv2.addWeighted(decibels, grey_per_decibel, speckle, grey_per_decibel, fat_grey, dtype=cv2.CV_8U)
        yield Phantom(np.asarray(image, np.uint8), lesions)


def _drift(draw: Callable[[], Field], period: int) -> Iterator[Field]:
    """Pass from one drawn field to the next in `period` steps, without losing contrast in between."""
    after = draw()
    for step in count():
        if step % period == 0:
            before, after = after, draw()
        share = step % period / period
        length = float(np.hypot(1 - share, share))
        yield cv2.addWeighted(before, (1 - share) / length, after, share / length, 0)


def _speckle(size: tuple[int, int], rng: Generator) -> Field:
    across, along = BEAM_SIGMAS
    grain = cv2.GaussianBlur(rng.random(size, dtype=np.float32) - 0.5, (0, 0), across, sigmaY=along)
    return np.asarray(grain * (SPECKLE_DECIBELS / grain.std()))


def _section(outline: Field, radius: float, centre: tuple[float, float]) -> Field:
    """Shrink the outline to `radius`, and move it to `centre`: its depth and how far across, as shares."""
    moments = cv2.moments(outline)
    middle = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    shift = GRID * np.array(centre[::-1]) - radius * middle
    return cv2.warpAffine(outline, np.column_stack([radius * np.eye(2), shift]), (GRID, GRID))
