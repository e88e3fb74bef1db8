"""Phantom datasets in the layouts of the real ones, traps included."""

import csv
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from busdata.phantoms.scans import Scan, Truth, draw_patients, draw_scan, save_png

LABELS = ("benign", "malignant", "benign", "normal", "malignant", "benign")  # about BUSI's shares
BUSI_MASK_MODES = ("1", "RGB", "1", "RGBA")
BUSI_LESIONS = {2: 2, 5: 3}  # by the image's place in every 30: a few have several lesions, each with its own mask
BUS_BRA_COLUMNS = ("ID", "Case", "Histology", "Pathology", "BIRADS", "Device", "Width", "Height", "Side", "BBOX")
BUS_BRA_REPORTS = {"benign": ("fibroadenoma", "benign", 3), "malignant": ("invasive ductal carcinoma", "malignant", 5)}
BUS_BRA_WRONG_HEIGHT = 3  # the row whose Height is wrong, as four of the real table's are


@dataclass(frozen=True)
class Layout:
    """Call it to write `count` images into `root`, which becomes the dataset's own folder."""

    draw: Callable[[int, int], list[Scan]]
    write: Callable[[Path, Sequence[Scan]], list[Truth]]

    def __call__(self, root: Path, count: int, seed: int = 0) -> list[Truth]:
        return self.write(root, self.draw(count, seed))


def draw_busi(count: int, seed: int) -> list[Scan]:
    rng = np.random.default_rng([seed, *b"busi"])
    return [
        draw_scan(LABELS[place % len(LABELS)], None, rng, BUSI_LESIONS.get(place % 30, 1)) for place in range(count)
    ]


def write_busi(root: Path, scans: Sequence[Scan]) -> list[Truth]:
    """Numbers restart in each class, images are RGB, and a normal image has an empty mask."""
    truths = []
    numbers: Counter[str] = Counter()
    for place, scan in enumerate(scans):
        numbers[scan.label] += 1
        stem = f"{scan.label}/{scan.label} ({numbers[scan.label]})"
        lesions = scan.phantom.lesions or (scan.phantom.mask,)
        masks = [f"{stem}_mask_{extra}.png" if extra else f"{stem}_mask.png" for extra in range(len(lesions))]
        save_png(scan.phantom.image, root / f"{stem}.png", "RGB")
        for turn, (lesion, mask) in enumerate(zip(lesions, masks, strict=True), place):
            save_png(lesion, root / mask, BUSI_MASK_MODES[turn % len(BUSI_MASK_MODES)])
        truths.append(Truth.of(scan, f"{stem}.png", *masks))
    return truths


def draw_bus_bra(count: int, seed: int) -> list[Scan]:
    rng = np.random.default_rng([seed, *b"bus-bra"])
    return list(islice(draw_patients(("malignant", "benign", "benign"), (2, 2, 1, 2), "{}", rng), count))


def write_bus_bra(root: Path, scans: Sequence[Scan]) -> list[Truth]:
    """Patients are numbers, and each has one view or two."""
    views = Counter(scan.patient for scan in scans)
    sides = {patient: ["single"] if count == 1 else ["left", "right"] for patient, count in views.items()}
    truths, rows = [], []
    for place, scan in enumerate(scans):
        side = sides[scan.patient].pop(0)
        name = f"{scan.patient:0>4}-{side[0]}"
        truth = Truth.of(scan, f"Images/bus_{name}.png", f"Masks/mask_{name}.png")
        save_png(scan.phantom.image, root / truth.path)
        save_png(scan.phantom.mask, root / truth.masks[0])
        height, width = scan.phantom.image.shape
        size = (width, height + (place == BUS_BRA_WRONG_HEIGHT))
        box = "[{},{},{},{}]".format(*cv2.boundingRect(scan.phantom.mask.astype(np.uint8)))
        rows.append((f"bus_{name}", scan.patient, *BUS_BRA_REPORTS[scan.label], "Phantom @10-14MHz", *size, side, box))
        truths.append(truth)
    _write_table(root / "bus_data.csv", BUS_BRA_COLUMNS, rows)
    for folds in (5, 10):
        _write_bus_bra_folds(root / f"{folds}-fold-cv.csv", truths, folds)
    return truths


def _write_bus_bra_folds(path: Path, truths: Sequence[Truth], folds: int) -> None:
    """The outer folds respect patients. The inner flags go by image, and so put patients on both sides."""
    rounds = range(1, folds + 1)
    order: dict[str | None, int] = defaultdict(lambda: len(order))
    rows = []
    for place, truth in enumerate(truths):
        fold = order[truth.patient] % folds + 1
        flags = ["NaN" if turn == fold else int((place - turn) % 5 != 1) for turn in rounds]
        rows.append((Path(truth.path).stem, truth.label, fold, *flags))
    _write_table(path, ("ID", "Pathology", "kFold", *(f"valid_{turn}" for turn in rounds)), rows)


def draw_folder(count: int, seed: int) -> list[Scan]:
    rng = np.random.default_rng([seed, *b"folder"])
    return list(islice(draw_patients(LABELS, (2, 1, 3, 1, 2), "P{:03}", rng), count))


def write_folder(root: Path, scans: Sequence[Scan]) -> list[Truth]:
    """`images/`, its twin `masks/`, and `labels.csv` with each image's patient and label."""
    truths = []
    for number, scan in enumerate(scans, 1):
        truth = Truth.of(scan, f"images/scan_{number:03}.png", f"masks/scan_{number:03}.png")
        save_png(scan.phantom.image, root / truth.path)
        save_png(scan.phantom.mask, root / truth.masks[0], "L")
        truths.append(truth)
    rows = [(Path(truth.path).name, truth.patient, truth.label) for truth in truths]
    _write_table(root / "labels.csv", ("image", "patient", "label"), rows)
    return truths


def _write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([columns, *rows])


LAYOUTS = {
    "busi": Layout(draw_busi, write_busi),
    "bus-bra": Layout(draw_bus_bra, write_bus_bra),
    "folder": Layout(draw_folder, write_folder),
}
