"""What a phantom dataset is made of: labelled scans, the layout that writes them, and the truth about its files."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from busdata.phantoms.tissue import Phantom, draw_phantom

LABELS = ("benign", "malignant", "benign", "normal", "malignant", "benign")  # about BUSI's shares
TUMOURS = ("malignant", "benign", "benign")
SMALLEST, LARGEST = (240, 280), (320, 400)  # height and width


@dataclass(frozen=True)
class Scan:
    """A phantom with its label, and its patient and series if it has them."""

    phantom: Phantom
    label: str
    patient: str | None = None
    series: str | None = None


@dataclass(frozen=True)
class Truth:
    """What a reader should make of one image. Paths are POSIX and relative to the dataset's root."""

    path: str
    label: str | None
    patient: str | None
    lesion_pixels: int | None  # None where there is no usable mask
    masks: tuple[str, ...]
    series: str | None = None
    part: str | None = None  # in the publishers' one fixed split
    spacing: tuple[float, float, float | None] | None = None
    box: tuple[int, int, int, int] | None = None  # left, top, right and bottom, where a box is all there is

    @classmethod
    def of(cls, scan: Scan, path: str, *masks: str, **facts: Any) -> "Truth":
        """Describe a scan that was saved at `path`. `facts` add to the scan's own, or replace them."""
        lesion_pixels = int(scan.phantom.mask.sum())
        truth = cls(path, scan.label, scan.patient, lesion_pixels, masks, scan.series)
        return replace(truth, **facts)


@dataclass(frozen=True)
class Layout:
    """How to draw and write a phantom of one dataset.

    Call it to write `count` images into `root`, which becomes the dataset's own folder.
    """

    name: str  # the source's id, which also keeps two layouts from drawing the same frames
    folder: str  # the name of that folder in the release
    scans: Callable[[int, Generator], list[Scan]]
    write: Callable[[Path, Sequence[Scan]], list[Truth]]

    def draw(self, count: int, seed: int = 0) -> list[Scan]:
        return self.scans(count, np.random.default_rng([seed, *self.name.encode()]))

    def __call__(self, root: Path, count: int, seed: int = 0) -> list[Truth]:
        return self.write(root, self.draw(count, seed))


def draw_scan(
    label: str, patient: str | None, rng: Generator, lesion_count: int = 1, size: tuple[int, int] | None = None
) -> Scan:
    """Draw a new patient's scan at (height, width), or else at a random size."""
    height, width = size or rng.integers(SMALLEST, LARGEST).tolist()
    phantom = draw_phantom(label, (height, width), int(rng.integers(2**63)), lesion_count=lesion_count)
    return Scan(phantom, label, patient)


def draw_patients(labels: tuple[str, ...], views: tuple[int, ...], name: str, rng: Generator) -> Iterator[Scan]:
    """Draw the scans of endless patients, who take the labels and the numbers of views in turn.

    `name` is formatted with each patient's number. No two views look alike.
    """
    for number, label, view_count in zip(count(1), cycle(labels), cycle(views)):
        for _ in range(view_count):
            yield draw_scan(label, name.format(number), rng)


def draw_stills(labels: tuple[str, ...], count: int, rng: Generator, size: tuple[int, int] | None = None) -> list[Scan]:
    """Draw scans without patient ids, which take the labels in turn."""
    return [draw_scan(label, None, rng, size=size) for label in islice(cycle(labels), count)]
