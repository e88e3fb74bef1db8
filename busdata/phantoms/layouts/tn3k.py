"""TN3K: two parts that both number from 0000, JPEG masks, folds by index and labels without a header."""

from collections.abc import Sequence
from pathlib import Path

from numpy.random import Generator

from busdata.phantoms.datasets import TUMOURS, Layout, Scan, Truth, draw_stills
from busdata.phantoms.files import save_picture, write_json, write_table

FOLDS = 5


def draw(count: int, rng: Generator) -> list[Scan]:
    return draw_stills(TUMOURS, count, rng)


def write(root: Path, scans: Sequence[Scan]) -> list[Truth]:
    cut = len(scans) - len(scans) // 3
    truths = _write_part(root, "trainval", "train", scans[:cut]) + _write_part(root, "test", "test", scans[cut:])
    for fold in range(FOLDS):
        val = list(range(fold, cut, FOLDS))
        train = [index for index in range(cut) if index % FOLDS != fold]
        write_json(root / f"tn3k-trainval-fold{fold}.json", {"val": val, "train": train})
    return truths


def _write_part(root: Path, folder: str, part: str, scans: Sequence[Scan]) -> list[Truth]:
    truths, labels = [], []
    for number, scan in enumerate(scans):
        name = f"{number:04}.jpg"
        image, mask = f"{folder}-image/{name}", f"{folder}-mask/{name}"
        save_picture(scan.phantom.image, root / image)
        save_picture(scan.phantom.mask, root / mask, "L")
        truths.append(Truth.of(scan, image, mask, part=part))
        labels.append((name, int(scan.label == "malignant")))
    write_table(root / f"label4{folder}.csv", labels)
    return truths


LAYOUT = Layout("tn3k", "tn3k", draw, write)
