"""BUSI: class folders, with masks beside the images."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from numpy.random import Generator

from busdata.phantoms.datasets import LABELS, Layout, Scan, Truth, draw_scan
from busdata.phantoms.files import save_picture

MASK_MODES = ("1", "RGB", "1", "RGBA")
LESIONS = {2: 2, 5: 3}  # by the image's place in every 30: a few have several lesions, each with its own mask


def draw(count: int, rng: Generator) -> list[Scan]:
    scans = []
    for index in range(count):
        label = LABELS[index % len(LABELS)]
        scans.append(draw_scan(label, None, rng, LESIONS.get(index % 30, 1)))
    return scans


def write(root: Path, scans: Sequence[Scan]) -> list[Truth]:
    """Write the class folders. Numbers restart in each class, images are RGB, and a normal image has an empty mask."""
    truths = []
    numbers: Counter[str] = Counter()
    for place, scan in enumerate(scans):
        numbers[scan.label] += 1
        stem = f"{scan.label}/{scan.label} ({numbers[scan.label]})"
        save_picture(scan.phantom.image, root / f"{stem}.png", "RGB")
        lesions = scan.phantom.lesions or (scan.phantom.mask,)
        masks = []
        for extra, lesion in enumerate(lesions):
            masks.append(f"{stem}_mask_{extra}.png" if extra else f"{stem}_mask.png")
            mode = MASK_MODES[(place + extra) % len(MASK_MODES)]
            save_picture(lesion, root / masks[-1], mode)
        truths.append(Truth.of(scan, f"{stem}.png", *masks))
    return truths


LAYOUT = Layout("busi", "Dataset_BUSI_with_GT", draw, write)
