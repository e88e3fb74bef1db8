"""BUS-UCLM: masks in green or red, one of them larger than its image, and the second copy of a repack."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
from numpy.random import Generator

from busdata.phantoms.datasets import LABELS, Layout, Scan, Truth, draw_scan
from busdata.phantoms.files import save_picture, write_table

COLUMNS = ("Image", "Resolution", "Label", "Doppler", "Marks", "Combined")
COLOURS = {"benign": (0, 255, 0), "malignant": (255, 0, 0), "normal": (0, 0, 0)}
CROPPED = 4  # the image that is a crop of what its mask was drawn on


def draw(count: int, rng: Generator) -> list[Scan]:
    """A patient has three images, with several labels."""
    codes = ["PH" + "".join(chr(ord("A") + digit) for digit in divmod(n // 3, 26)) for n in range(count)]
    return [draw_scan(label, code, rng) for label, code in zip(cycle(LABELS), codes)]


def write(root: Path, scans: Sequence[Scan]) -> list[Truth]:
    truths, rows = [], []
    numbers: Counter[str | None] = Counter()
    for place, scan in enumerate(scans):
        name, image = f"{scan.patient}_{numbers[scan.patient]:03}.png", scan.phantom.image
        numbers[scan.patient] += 1
        truth = Truth.of(scan, f"images/{name}", f"masks/{name}")
        for path in (truth.path, f"bus_uclm_separated/{scan.label}/{name}"):
            save_picture(image[20:, :-30] if place == CROPPED else image, root / path, "RGB")
        save_picture(scan.phantom.mask[..., None] * np.array(COLOURS[scan.label], np.uint8), root / truth.masks[0])
        size = "{1}x{0}".format(*image.shape)
        rows.append((name, size, scan.label.title(), "Y" if place == 1 else "No", "Yes", "No"))
        truths.append(replace(truth, lesion_pixels=None) if place == CROPPED else truth)
    write_table(root / "INFO.csv", [COLUMNS, *rows], ";", encoding="utf-8-sig")
    return truths


LAYOUT = Layout("bus-uclm", "BUS-UCLM", draw, write)
