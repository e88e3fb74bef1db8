"""LUS: numbers that restart in each class, and three outlines, of which only one is the lesion."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from busdata.phantoms.datasets import LABELS, Layout, Scan, Truth, draw_stills
from busdata.phantoms.files import save_picture, write_json
from busdata.phantoms.tissue import Phantom


def draw(count: int, rng: Generator) -> list[Scan]:
    return draw_stills(LABELS, count, rng)


def write(root: Path, scans: Sequence[Scan]) -> list[Truth]:
    truths = []
    numbers: Counter[str] = Counter()
    for scan in scans:
        numbers[scan.label] += 1
        folder, number = scan.label.title(), numbers[scan.label]
        truths.append(Truth.of(scan, f"{folder}/image/{number}.jpg"))
        save_picture(scan.phantom.image, root / truths[-1].path, "RGB")
        for what, points in _outlines(scan.phantom).items():
            write_json(root / f"{folder}/segmentation/{what}/{number}.json", points)
    return truths


def _outlines(phantom: Phantom) -> dict[str, Any]:
    """Give the corners of the scan and of the liver, and the contour of any lesion."""
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * phantom.image.shape[::-1]
    outlines = {"outline": corners.tolist(), "liver": (0.9 * corners + 5).tolist()}
    contours, _ = cv2.findContours(phantom.mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if contours:
        outlines["mass"] = max(contours, key=len).reshape(-1, 2).astype(float).tolist()
    return outlines


LAYOUT = Layout("lus", "LUS", draw, write)
