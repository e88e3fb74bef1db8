"""TG3K: videos that only their sizes tell apart, and a split that cuts the last of them."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

from numpy.random import Generator

from busdata.phantoms.datasets import Layout, Scan, Truth
from busdata.phantoms.files import save_picture, write_json
from busdata.phantoms.sweeps import draw_video

LENGTH = 4  # frames in a video
SIZES = ((240, 300), (260, 280))


def draw(count: int, rng: Generator) -> list[Scan]:
    scans = []
    for first, size in zip(range(0, count, LENGTH), cycle(SIZES)):
        frames = draw_video("benign", min(LENGTH, count - first), size, int(rng.integers(2**63)))
        scans += [Scan(frame, "benign", series=f"from-{first:04}") for frame in frames]
    return scans


def write(root: Path, scans: Sequence[Scan]) -> list[Truth]:
    truths = []
    cut = len(scans) - 1
    for number, scan in enumerate(scans):
        image = f"thyroid-image/{number:04}.jpg"
        mask = f"thyroid-mask/{number:04}.jpg"
        save_picture(scan.phantom.image, root / image)
        save_picture(scan.phantom.mask, root / mask, "L")
        truths.append(Truth.of(scan, image, mask, label=None, part="train" if number < cut else "val"))
    write_json(root / "tg3k-trainval.json", {"train": list(range(cut)), "val": [cut]})
    return truths


LAYOUT = Layout("tg3k", "tg3k", draw, write)
