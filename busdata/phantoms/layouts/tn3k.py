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
    truths, cut = [], len(scans) - len(scans) // 3
    for folder, part, members in (("trainval", "train", scans[:cut]), ("test", "test", scans[cut:])):
        for number, scan in enumerate(members):
            image, mask = (f"{folder}-{kind}/{number:04}.jpg" for kind in ("image", "mask"))
            save_picture(scan.phantom.image, root / image)
            save_picture(scan.phantom.mask, root / mask, "L")
            truths.append(Truth.of(scan, image, mask, part=part))
        labels = [(f"{number:04}.jpg", int(scan.label == "malignant")) for number, scan in enumerate(members)]
        write_table(root / f"label4{folder}.csv", labels)
    for fold in range(FOLDS):
        lists = {"val": [*range(fold, cut, FOLDS)], "train": [at for at in range(cut) if at % FOLDS != fold]}
        write_json(root / f"tn3k-trainval-fold{fold}.json", lists)
    return truths


LAYOUT = Layout("tn3k", "tn3k", draw, write)
