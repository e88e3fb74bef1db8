"""BUS-UCLM: masks in green or red, one of them larger than its image, and the second copy of a repack."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from busdata.phantoms.datasets import LABELS, Layout, Scan, Truth, draw_scan
from busdata.phantoms.files import save_picture, write_table

COLUMNS = ("Image", "Resolution", "Label", "Doppler", "Marks", "Combined")
COLOURS = {"benign": (0, 255, 0), "malignant": (255, 0, 0), "normal": (0, 0, 0)}
CROPPED = 4  # the image that is a crop of what its mask was drawn on


def draw(count: int, rng: Generator) -> list[Scan]:
    """Draw three images of each patient, with several labels. The patients are PHAA, PHAB and so on."""
    scans = []
    for index in range(count):
        first, second = divmod(index // 3, 26)
        patient = f"PH{chr(ord('A') + first)}{chr(ord('A') + second)}"
        scans.append(draw_scan(LABELS[index % len(LABELS)], patient, rng))
    return scans


def write(root: Path, scans: Sequence[Scan]) -> list[Truth]:
    truths, rows = [], []
    numbers: Counter[str | None] = Counter()
    for place, scan in enumerate(scans):
        name = f"{scan.patient}_{numbers[scan.patient]:03}.png"
        numbers[scan.patient] += 1
        truth = Truth.of(scan, f"images/{name}", f"masks/{name}")
        image = scan.phantom.image
        height, width = image.shape
        if place == CROPPED:
            image = image[20:, :-30]
            truth = replace(truth, lesion_pixels=None)
        save_picture(image, root / truth.path, "RGB")
        save_picture(image, root / "bus_uclm_separated" / scan.label / name, "RGB")
        coloured = scan.phantom.mask[..., None] * np.array(COLOURS[scan.label], np.uint8)
        save_picture(coloured, root / truth.masks[0])
        doppler = "Y" if place == 1 else "No"
        rows.append((name, f"{width}x{height}", scan.label.title(), doppler, "Yes", "No"))
        truths.append(truth)
    write_table(root / "INFO.csv", [COLUMNS, *rows], ";", encoding="utf-8-sig")
    return truths


LAYOUT = Layout("bus-uclm", "BUS-UCLM", draw, write)
