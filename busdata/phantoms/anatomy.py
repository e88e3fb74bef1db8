"""A random breast in cross-section: how strongly each point echoes, before any speckle."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Field = NDArray[Any]

GRID = 192  # anatomy is drawn on one square grid and then stretched, so that it does not depend on the frame's size
DEPTH = np.linspace(0, 1, GRID, dtype=np.float32)[:, None]
ACROSS = DEPTH.T


@dataclass(frozen=True)
class Anatomy:
    echo: Field  # in decibels, with fat at about 0
    lesions: tuple[Field, ...]  # each is 1 inside and 0 outside


def draw_anatomy(label: str, lesion_count: int, rng: Generator) -> Anatomy:
    echo = _layers(rng)
    lanes = np.linspace(0.15, 0.85, lesion_count + 1)
    lesions = tuple(_lesion(label, lanes[lane], lanes[lane + 1], rng) for lane in range(lesion_count))
    for lesion in lesions:
        echo = _embed(lesion, label, echo, rng)
    attenuation = rng.uniform(4, 20) * DEPTH ** rng.uniform(1.2, 2.5)
    return Anatomy((echo - attenuation + 1.6 * noise(rng, 2, 12)).astype(np.float32), lesions)


def noise(rng: Generator, rows: int, columns: int) -> Field:
    """A smooth field of about unit variance, with `rows` by `columns` independent values."""
    knots = rng.standard_normal((rows, columns), dtype=np.float32)
    return cv2.resize(knots, (GRID, GRID), interpolation=cv2.INTER_CUBIC)


def _layers(rng: Generator) -> Field:
    """Skin, fat, gland and muscle, with the bright planes between them."""
    depth = DEPTH + DEPTH**0.7 * (0.045 * noise(rng, 3, 4) + rng.uniform(-0.2, 0.2) * (ACROSS - 0.5))
    skin = rng.uniform(0.02, 0.07)
    gland = rng.uniform(0.14, 0.42) + 0.04 * noise(rng, 3, 9)
    muscle = rng.uniform(0.55, 0.9)
    echo = 1.4 * noise(rng, 24, 12) + 1.2 * _along(depth, noise(rng, 70, 22))
    echo += (depth < skin) * rng.uniform(5, 10)
    lobules = 3.6 * np.tanh(1.5 * noise(rng, int(rng.integers(14, 30)), int(rng.integers(7, 14))))
    echo += _step(depth - gland) * _step(muscle - depth) * (rng.uniform(3, 8) + lobules + 2.6 * noise(rng, 60, 26))
    echo += _step(depth - muscle) * (rng.uniform(-4, 1) + 4 * _along(depth, noise(rng, 70, 9)))
    for plane in (skin, gland, muscle, muscle + rng.uniform(0.03, 0.15)):
        echo += np.exp(-np.minimum(((depth - plane) / 0.007) ** 2, 20)) * (6 + 4 * noise(rng, 4, 14))
    return np.asarray(echo + _ligaments(rng) * (17 + 5 * noise(rng, 20, 20)), np.float32)


def _step(distance: Field) -> Field:
    return np.clip(0.5 + distance / 0.02, 0, 1)


def _along(depth: Field, fibres: Field) -> Field:
    """Bend level fibres to follow the layers."""
    rows, columns = (np.broadcast_to(GRID * axis, depth.shape).astype(np.float32) for axis in (depth, ACROSS))
    return cv2.remap(fibres, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def _ligaments(rng: Generator) -> Field:
    """Thin arcs that fade towards their ends."""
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
    """An oval that is wider than tall if benign; taller, lobed and spiculated if malignant."""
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
