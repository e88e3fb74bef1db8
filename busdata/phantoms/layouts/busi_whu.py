"""BUSI-WHU in three parts that cut through patients, whose ids begin the files' names."""

from collections import Counter
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path

from numpy.random import Generator

from busdata.phantoms.datasets import TUMOURS, Layout, Scan, Truth, draw_patients
from busdata.phantoms.files import save_picture, write_workbook

COLUMNS = ("Patient_index", "Benign(0)\nmalignant(1)", "Img_names", "Scale(pixel/cm)", "Scale_category")
PARTS = (("train", "train"), ("valid", "val"), ("train", "train"), ("test", "test"))
PIXELS_PER_CM = 80


def draw(count: int, rng: Generator) -> list[Scan]:
    return list(islice(draw_patients(TUMOURS, (1, 3, 1, 2), "{:05}", rng), count))


def write(root: Path, scans: Sequence[Scan]) -> list[Truth]:
    views = Counter(scan.patient for scan in scans)
    spacing = (10 / PIXELS_PER_CM, 10 / PIXELS_PER_CM, None)
    truths, rows = [], []
    for place, (scan, (folder, part)) in enumerate(zip(scans, cycle(PARTS))):
        name = scan.patient
        if views[scan.patient] > 1:
            letter = "A" if place == 2 else ""
            name = f"{scan.patient}{letter}-{place}"
        image = f"{folder}/img/ori/{name}.bmp"
        mask = f"{folder}/gt/ori/{name}_anno.bmp"
        save_picture(scan.phantom.image, root / image, "RGB")
        save_picture(scan.phantom.mask, root / mask, "L")
        rows.append((scan.patient, int(scan.label == "malignant"), f"{name}.bmp", PIXELS_PER_CM, "80-120"))
        truths.append(Truth.of(scan, image, mask, part=part, spacing=spacing))
    write_workbook(root / "BUSI-WHU_information.xlsx", [COLUMNS, *rows])
    return truths


LAYOUT = Layout("busi-whu", "BUSI-WHU", draw, write)
