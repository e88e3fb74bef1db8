"""BUID: three files for each lesion, of which one is only a picture of its outline."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from numpy.random import Generator

from busdata.phantoms.datasets import TUMOURS, Layout, Scan, Truth, draw_stills
from busdata.phantoms.files import save_picture


def draw(count: int, rng: Generator) -> list[Scan]:
    return draw_stills(TUMOURS, count, rng)


def write(root: Path, scans: Sequence[Scan]) -> list[Truth]:
    truths = []
    numbers: Counter[str] = Counter()
    for scan in scans:
        numbers[scan.label] += 1
        folder = scan.label.title()
        case = f"{folder}/{numbers[scan.label]} {folder}"
        truths.append(Truth.of(scan, f"{case} Image.bmp", f"{case} Mask.tif"))
        save_picture(scan.phantom.image, root / f"{case} Image.bmp", "RGB")
        save_picture(scan.phantom.mask, root / f"{case} Mask.tif")
        save_picture(scan.phantom.image * scan.phantom.mask, root / f"{case} Lesion.bmp", "RGB")
    return truths


LAYOUT = Layout("buid", "BUID", draw, write)
