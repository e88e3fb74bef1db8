"""Draw an ultrasound frame of a random breast, in two steps.

The anatomy says how strongly each point of a cross-section echoes. The frame is then scatterers of that strength, seen
through a point-spread function and log-compressed.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Field = NDArray[Any]

GRID = 192  # anatomy is drawn on one square grid and then stretched, so that it does not depend on the frame's size
DEPTH = np.linspace(0, 1, GRID, dtype=np.float32)[:, None]
ACROSS = DEPTH.T

DEFAULT_SIZE = (280, 340)
BEAM_SIGMAS = (1.9, 0.7)  # of the point-spread function in pixels, across and along the beam
LOOKS = 3  # scanners average several looks from different angles, which calms the speckle
SHARED_SCATTER = 0.35  # the correlation between the scatterers of two frames of one view
PROBE_SHIFT, DEFORMATION = 0.03, 0.004  # between two frames of one view, as shares of the frame
OUT_OF_PLANE_DECIBELS = 1.2  # the probe never meets quite the same slice again


@dataclass(frozen=True)
class Anatomy:
    """A breast in cross-section, before any speckle."""

    echo: Field  # in decibels, with fat at about 0
    lesions: tuple[Field, ...]  # each is 1 inside and 0 outside


@dataclass(frozen=True)
class Phantom:
    """A synthetic frame, and a mask for each of its lesions."""

    image: NDArray[np.uint8]
    lesions: tuple[NDArray[np.bool_], ...]

    @property
    def mask(self) -> NDArray[np.bool_]:
        """All the lesions in one mask."""
        empty = np.zeros(self.image.shape, bool)
        return np.asarray(np.any([empty, *self.lesions], axis=0))


def draw_phantom(
    label: str, size: tuple[int, int] = DEFAULT_SIZE, seed: int = 0, *, frame: int = 0, lesion_count: int = 1
) -> Phantom:
    """Draw the patient that `seed` stands for, at (height, width). A normal one has no lesions.

    Each `frame` after 0 is the same view again: slightly shifted and deformed, with mostly new speckle.
    """
    rng = np.random.default_rng(seed)
    anatomy = draw_anatomy(label, 0 if label == "normal" else lesion_count, rng)
    fat_grey, grey_per_decibel = rng.uniform(65, 115), rng.uniform(4.8, 6.5)
    echo, lesions = anatomy.echo, anatomy.lesions
    scatterers = _scatterers(size, rng)
    if frame:
        rng = np.random.default_rng([seed, frame])
        echo = echo + OUT_OF_PLANE_DECIBELS * noise(rng, 40, 20)
        echo, *moved = _move_probe([echo, *lesions], rng)
        lesions = tuple(moved)
        scatterers = SHARED_SCATTER * scatterers + (1 - SHARED_SCATTER**2) ** 0.5 * _scatterers(size, rng)
    decibels = _scan(_stretch(echo, size), scatterers)
    image = np.clip(fat_grey + grey_per_decibel * decibels, 0, 255).astype(np.uint8)
    masks = tuple(_stretch(lesion, size) > 0.5 for lesion in lesions)
    return Phantom(image, masks)


def draw_anatomy(label: str, lesion_count: int, rng: Generator) -> Anatomy:
    """Draw the layers of a breast with lesions side by side in them. Echoes fade with depth."""
    echo = _layers(rng)
    lanes = np.linspace(0.15, 0.85, lesion_count + 1)
    lesions = tuple(_lesion(label, left, right, rng) for left, right in pairwise(lanes))
    for lesion in lesions:
        echo = _embed(lesion, label, echo, rng)
    attenuation = rng.uniform(4, 20) * DEPTH ** rng.uniform(1.2, 2.5)
    streaks = 1.6 * noise(rng, 2, 12)
    return Anatomy((echo - attenuation + streaks).astype(np.float32), lesions)


def noise(rng: Generator, rows: int, columns: int) -> Field:
    """Draw a smooth field of about unit variance, with `rows` by `columns` independent values."""
    knots = rng.standard_normal((rows, columns), dtype=np.float32)
    return cv2.resize(knots, (GRID, GRID), interpolation=cv2.INTER_CUBIC)


def _layers(rng: Generator) -> Field:
    """Draw skin, fat, gland and muscle, with the bright planes between them."""
    waves = 0.045 * noise(rng, 3, 4)
    tilt = rng.uniform(-0.2, 0.2) * (ACROSS - 0.5)
    depth = DEPTH + DEPTH**0.7 * (waves + tilt)
    skin = rng.uniform(0.02, 0.07)
    gland = rng.uniform(0.14, 0.42) + 0.04 * noise(rng, 3, 9)
    muscle = rng.uniform(0.55, 0.9)

    echo = 1.4 * noise(rng, 24, 12) + 1.2 * _follow_layers(depth, noise(rng, 70, 22))
    echo += (depth < skin) * rng.uniform(5, 10)

    lobules = 3.6 * np.tanh(1.5 * noise(rng, int(rng.integers(14, 30)), int(rng.integers(7, 14))))
    gland_echo = rng.uniform(3, 8) + lobules + 2.6 * noise(rng, 60, 26)
    echo += _soft_step(depth - gland) * _soft_step(muscle - depth) * gland_echo

    muscle_echo = rng.uniform(-4, 1) + 4 * _follow_layers(depth, noise(rng, 70, 9))
    echo += _soft_step(depth - muscle) * muscle_echo

    for plane in (skin, gland, muscle, muscle + rng.uniform(0.03, 0.15)):
        on_plane = np.exp(-np.minimum(((depth - plane) / 0.007) ** 2, 20))
        echo += on_plane * (6 + 4 * noise(rng, 4, 14))
    ligaments = _ligaments(rng) * (17 + 5 * noise(rng, 20, 20))
    return np.asarray(echo + ligaments, np.float32)


def _soft_step(distance: Field) -> Field:
    """Rise from 0 to 1 where `distance` turns positive."""
    return np.clip(0.5 + distance / 0.02, 0, 1)


def _follow_layers(depth: Field, fibres: Field) -> Field:
    """Bend level fibres to follow the layers."""
    rows = (GRID * depth).astype(np.float32)
    columns = np.broadcast_to(GRID * ACROSS, depth.shape).astype(np.float32)
    return cv2.remap(fibres, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def _ligaments(rng: Generator) -> Field:
    """Draw thin arcs that fade towards their ends."""
    arcs = np.zeros((GRID, GRID), np.uint8)
    along = np.linspace(-1, 1, 13)
    for _ in range(rng.integers(18, 40)):
        x, y, reach, slope, bend = rng.uniform((0, 0.08, 0.04, -0.5, -0.35), (1, 0.8, 0.22, 0.5, 0.35))
        points = GRID * np.stack([x + reach * along, y + reach * (slope * along + bend * along**2)], axis=1)
        sixteenths = (16 * points).astype(np.int32)
        brightness = rng.uniform(110, 255)
        for part, share in ((sixteenths, 0.5), (sixteenths[3:-3], 1.0)):
            cv2.polylines(arcs, [part], False, brightness * share, 1, cv2.LINE_AA, shift=4)
    return cv2.GaussianBlur(arcs.astype(np.float32) / 255, (0, 0), 0.6)


def _lesion(label: str, left: float, right: float, rng: Generator) -> Field:
    """Draw a lesion: an oval that is wider than tall if benign; taller, lobed and spiculated if malignant."""
    malignant = label == "malignant"
    angle = np.linspace(0, 2 * np.pi, 180, endpoint=False)
    radius = np.ones_like(angle)
    for lobes in range(2, 9 if malignant else 5):
        radius += rng.uniform(0, 0.1 if malignant else 0.05) * np.cos(lobes * angle + rng.uniform(0, 2 * np.pi))
    for spicule in rng.uniform(0, 2 * np.pi, rng.integers(6, 12) if malignant else 0):
        radius += rng.uniform(0.15, 0.45) * np.exp(140 * (np.cos(angle - spicule) - 1))
    half_width = (right - left) * (rng.uniform(0.11, 0.21) if malignant else rng.uniform(0.13, 0.3))
    half_height = half_width * (rng.uniform(0.9, 1.3) if malignant else rng.uniform(0.5, 0.8))
    centre = complex(rng.uniform(left + half_width, right - half_width), half_height + rng.uniform(0.14, 0.36))
    oval = radius * (half_width * np.cos(angle) + 1j * half_height * np.sin(angle))
    outline = GRID * (centre + oval * np.exp(1j * rng.uniform(-0.3, 0.3)))
    inside = np.zeros((GRID, GRID), np.uint8)
    cv2.fillPoly(inside, [np.stack([outline.real, outline.imag], axis=1).astype(np.int32)], 1)
    return cv2.GaussianBlur(inside.astype(np.float32), (0, 0), 0.8)


def _embed(lesion: Field, label: str, echo: Field, rng: Generator) -> Field:
    """Darken the lesion. Behind it a benign one lets more sound through, and a malignant one casts a shadow."""
    malignant = label == "malignant"
    inside = cv2.GaussianBlur(lesion, (0, 0), 1.6 if malignant else 0.9)
    halo = cv2.GaussianBlur(lesion, (0, 0), 5 if malignant else 1.5)
    core = -rng.uniform(5, 14) + (2.8 if malignant else 2) * noise(rng, 44, 28)
    crossed = cv2.blur(np.cumsum(lesion, axis=0), (9, 1))
    behind = crossed / crossed.max() * (-rng.uniform(6, 15) if malignant else rng.uniform(4, 9))
    return np.asarray((1 - inside) * (echo + 6 * halo + behind) + inside * core)


def _scatterers(size: tuple[int, int], rng: Generator) -> Field:
    """Draw the real and imaginary amplitude at each pixel in each look, with unit power in all."""
    return np.asarray((rng.random((2 * LOOKS, *size), dtype=np.float32) - 0.5) * (6 / LOOKS) ** 0.5)


def _scan(echo: Field, scatterers: Field) -> Field:
    """Compute the power received, in decibels. A floor of receiver noise keeps shadows from being flat black."""
    amplitude = np.exp(echo * np.float32(np.log(10) / 20)) + 0.13
    across, along = BEAM_SIGMAS
    received = [cv2.GaussianBlur(amplitude * part, (0, 0), across, sigmaY=along) ** 2 for part in scatterers]
    power = cv2.blur(np.sum(received, axis=0), (3, 3))
    return np.asarray(10 * np.log10(power * (4 * np.pi * across * along)))


def _move_probe(fields: list[Field], rng: Generator) -> list[Field]:
    """Shift and deform all the fields alike."""
    rows, columns = np.indices((GRID, GRID), dtype=np.float32)
    columns += GRID * (rng.uniform(-PROBE_SHIFT, PROBE_SHIFT) + DEFORMATION * noise(rng, 3, 3))
    rows += rows * rng.uniform(-PROBE_SHIFT, PROBE_SHIFT) + GRID * DEFORMATION * noise(rng, 3, 3)
    return [cv2.remap(field, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT) for field in fields]


def _stretch(field: Field, size: tuple[int, int]) -> Field:
    return cv2.resize(field, size[::-1], interpolation=cv2.INTER_LINEAR)
