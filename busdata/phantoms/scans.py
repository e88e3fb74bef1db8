"""Labelled phantoms of a run of patients, and what is true of them once they are files."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, cycle
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image

from busdata.phantoms.tissue import Phantom, draw_phantom

SMALLEST, LARGEST = (240, 280), (320, 400)  # height and width


@dataclass(frozen=True)
class Scan:
    phantom: Phantom
    label: str
    patient: str | None = None


@dataclass(frozen=True)
class Truth:
    """What a reader should make of one image. Paths are POSIX and relative to the dataset's root."""

    path: str
    label: str
    patient: str | None
    lesion_pixels: int
    masks: tuple[str, ...]

    @classmethod
    def of(cls, scan: Scan, path: str, *masks: str) -> "Truth":
        return cls(path, scan.label, scan.patient, int(scan.phantom.mask.sum()), masks)


def draw_scan(label: str, patient: str | None, rng: Generator, lesion_count: int = 1) -> Scan:
    height, width = rng.integers(SMALLEST, LARGEST).tolist()
    phantom = draw_phantom(label, (height, width), int(rng.integers(2**63)), lesion_count=lesion_count)
    return Scan(phantom, label, patient)


def draw_patients(labels: tuple[str, ...], views: tuple[int, ...], name: str, rng: Generator) -> Iterator[Scan]:
    """Patients without end, who take the labels and the numbers of views in turn. No two views look alike."""
    for number, label, view_count in zip(count(1), cycle(labels), cycle(views)):
        for _ in range(view_count):
            yield draw_scan(label, name.format(number), rng)


def save_png(pixels: NDArray[Any], path: Path, mode: str | None = None) -> None:
    """Save in one of Pillow's modes; by default in the pixels' own, which is 1-bit for a mask."""
    path.parent.mkdir(parents=True, exist_ok=True)
    picture = Image.fromarray(np.ascontiguousarray(pixels))
    (picture.convert(mode) if mode else picture).save(path, compress_level=1)
