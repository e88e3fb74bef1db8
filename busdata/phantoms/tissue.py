"""An ultrasound frame of a random anatomy: scatterers seen through a point-spread function, then log-compressed."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from busdata.phantoms.anatomy import GRID, Field, draw_anatomy, noise

DEFAULT_SIZE = (280, 340)
BEAM_SIGMAS = (1.9, 0.7)  # of the point-spread function in pixels, across and along the beam
LOOKS = 3  # scanners average several looks from different angles, which calms the speckle
SHARED_SCATTER = 0.35  # the correlation between the scatterers of two frames of one view
PROBE_SHIFT, DEFORMATION = 0.03, 0.004  # between two frames of one view, as shares of the frame
OUT_OF_PLANE_DECIBELS = 1.2  # the probe never meets quite the same slice again


@dataclass(frozen=True)
class Phantom:
    image: NDArray[np.uint8]
    lesions: tuple[NDArray[np.bool_], ...]

    @property
    def mask(self) -> NDArray[np.bool_]:
        return np.asarray(np.any([np.zeros(self.image.shape, bool), *self.lesions], axis=0))


def draw_phantom(
    label: str, size: tuple[int, int] = DEFAULT_SIZE, seed: int = 0, *, frame: int = 0, lesion_count: int = 1
) -> Phantom:
    """Draw the patient that `seed` stands for, at (height, width). A normal one has no lesions.

    Each `frame` after 0 is the same view again: slightly shifted and deformed, with mostly new speckle.
    """
    rng = np.random.default_rng(seed)
    anatomy = draw_anatomy(label, 0 if label == "normal" else lesion_count, rng)
    fat_grey, grey_per_decibel = rng.uniform(65, 115), rng.uniform(4.8, 6.5)
    echo, lesions, scatterers = anatomy.echo, anatomy.lesions, _scatterers(size, rng)
    if frame:
        rng = np.random.default_rng([seed, frame])
        echo, *moved = _move_probe([echo + OUT_OF_PLANE_DECIBELS * noise(rng, 40, 20), *lesions], rng)
        lesions = tuple(moved)
        scatterers = SHARED_SCATTER * scatterers + (1 - SHARED_SCATTER**2) ** 0.5 * _scatterers(size, rng)
    decibels = _scan(_stretch(echo, size), scatterers)
    image = np.clip(fat_grey + grey_per_decibel * decibels, 0, 255).astype(np.uint8)
    return Phantom(image, tuple(_stretch(lesion, size) > 0.5 for lesion in lesions))


def _scatterers(size: tuple[int, int], rng: Generator) -> Field:
    """The real and imaginary amplitude at each pixel in each look, with unit power in all."""
    return np.asarray((rng.random((2 * LOOKS, *size), dtype=np.float32) - 0.5) * (6 / LOOKS) ** 0.5)


def _scan(echo: Field, scatterers: Field) -> Field:
    """The power received, in decibels. A floor of receiver noise keeps shadows from being flat black."""
    amplitude = np.exp(echo * np.float32(np.log(10) / 20)) + 0.13
    across, along = BEAM_SIGMAS
    received = [cv2.GaussianBlur(amplitude * part, (0, 0), across, sigmaY=along) ** 2 for part in scatterers]
    power = cv2.blur(np.sum(received, axis=0), (3, 3))
    return np.asarray(10 * np.log10(power * (4 * np.pi * across * along)))


def _move_probe(fields: list[Field], rng: Generator) -> list[Field]:
    rows, columns = np.indices((GRID, GRID), dtype=np.float32)
    columns += GRID * (rng.uniform(-PROBE_SHIFT, PROBE_SHIFT) + DEFORMATION * noise(rng, 3, 3))
    rows += rows * rng.uniform(-PROBE_SHIFT, PROBE_SHIFT) + GRID * DEFORMATION * noise(rng, 3, 3)
    return [cv2.remap(field, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT) for field in fields]


def _stretch(field: Field, size: tuple[int, int]) -> Field:
    return cv2.resize(field, size[::-1], interpolation=cv2.INTER_LINEAR)
