"""BUS-UC: square images by class, and all of them again under other numbers."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from numpy.random import Generator

from busdata.phantoms.datasets import TUMOURS, Layout, Scan, Truth, draw_stills
from busdata.phantoms.files import save_picture

SIZE = (256, 256)


def draw(count: int, rng: Generator) -> list[Scan]:
    return draw_stills(TUMOURS, count, rng, SIZE)


def write(root: Path, scans: Sequence[Scan]) -> list[Truth]:
    truths = []
    numbers: Counter[str] = Counter()
    for scan in scans:
        for folder in ("All", scan.label.title()):
            numbers[folder] += 1
            image = f"{folder}/images/{numbers[folder]}.png"
            mask = f"{folder}/masks/{numbers[folder]}.png"
            save_picture(scan.phantom.image, root / image, "RGB")
            save_picture(scan.phantom.mask, root / mask, "L")
        truths.append(Truth.of(scan, image, mask))
    return truths


LAYOUT = Layout("bus-uc", "BUS_UC", draw, write)
