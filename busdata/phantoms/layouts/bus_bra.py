"""BUS-BRA: a table of cases, and folds whose inner split leaks."""

from collections import Counter
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from busdata.phantoms.datasets import TUMOURS, Layout, Scan, Truth, draw_patients
from busdata.phantoms.files import save_picture, write_table

COLUMNS = ("ID", "Case", "Histology", "Pathology", "BIRADS", "Device", "Width", "Height", "Side", "BBOX")
REPORTS = {"benign": ("fibroadenoma", "benign", 3), "malignant": ("invasive ductal carcinoma", "malignant", 5)}
WRONG_HEIGHT = 3  # the row whose Height is wrong, as four of the real table's are


def draw(count: int, rng: Generator) -> list[Scan]:
    return list(islice(draw_patients(TUMOURS, (2, 2, 1, 2), "{}", rng), count))


def write(root: Path, scans: Sequence[Scan]) -> list[Truth]:
    """Write the images, their table and their folds. Patients are numbers, and each has one view or two."""
    views = Counter(scan.patient for scan in scans)
    sides = {patient: ["single"] if count == 1 else ["left", "right"] for patient, count in views.items()}
    truths, rows = [], []
    for place, scan in enumerate(scans):
        side = sides[scan.patient].pop(0)
        name = f"{scan.patient:0>4}-{side[0]}"
        truth = Truth.of(scan, f"Images/bus_{name}.png", f"Masks/mask_{name}.png")
        save_picture(scan.phantom.image, root / truth.path)
        save_picture(scan.phantom.mask, root / truth.masks[0])
        height, width = scan.phantom.image.shape
        if place == WRONG_HEIGHT:
            height += 1
        box = "[{},{},{},{}]".format(*cv2.boundingRect(scan.phantom.mask.astype(np.uint8)))
        rows.append((f"bus_{name}", scan.patient, *REPORTS[scan.label], "Phantom @10-14MHz", width, height, side, box))
        truths.append(truth)
    write_table(root / "bus_data.csv", [COLUMNS, *rows])
    for folds in (5, 10):
        _write_folds(root / f"{folds}-fold-cv.csv", truths, folds)
    return truths


def _write_folds(path: Path, truths: Sequence[Truth], folds: int) -> None:
    """Write a table of folds, whose outer ones respect patients.

    The inner flags go by image, and so put patients on both sides.
    """
    rounds = range(1, folds + 1)
    patients = list(dict.fromkeys(truth.patient for truth in truths))
    fold_of = dict(zip(patients, cycle(rounds)))
    rows = []
    for place, truth in enumerate(truths):
        fold = fold_of[truth.patient]
        flags = ["NaN" if turn == fold else int((place - turn) % 5 != 1) for turn in rounds]
        rows.append((Path(truth.path).stem, truth.label, fold, *flags))
    flag_columns = [f"valid_{turn}" for turn in rounds]
    write_table(path, [("ID", "Pathology", "kFold", *flag_columns), *rows])


LAYOUT = Layout("bus-bra", "BUSBRA", draw, write)
