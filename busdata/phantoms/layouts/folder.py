"""Somebody's own folder."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from numpy.random import Generator

from busdata.phantoms.datasets import LABELS, Layout, Scan, Truth, draw_patients
from busdata.phantoms.files import save_picture, write_table


def draw(count: int, rng: Generator) -> list[Scan]:
    return list(islice(draw_patients(LABELS, (2, 1, 3, 1, 2), "P{:03}", rng), count))


def write(root: Path, scans: Sequence[Scan]) -> list[Truth]:
    """Write `images/`, `masks/` with the same names, and `labels.csv` with each image's patient and label."""
    truths = []
    for number, scan in enumerate(scans, 1):
        truth = Truth.of(scan, f"images/scan_{number:03}.png", f"masks/scan_{number:03}.png")
        save_picture(scan.phantom.image, root / truth.path)
        save_picture(scan.phantom.mask, root / truth.masks[0], "L")
        truths.append(truth)
    rows = [(Path(truth.path).name, truth.patient, truth.label) for truth in truths]
    write_table(root / "labels.csv", [("image", "patient", "label"), *rows])
    return truths


LAYOUT = Layout("folder", "clinic", draw, write)
