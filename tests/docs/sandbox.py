"""Phantoms at every path that the docs use as an example."""

import shutil
from itertools import cycle
from pathlib import Path

import numpy as np

import busdata
from busdata.phantoms.cohort import LEAST_SHAPE, write_cohort
from busdata.phantoms.datasets import TUMOURS, draw_scan
from busdata.phantoms.files import save_picture, write_dicom, write_json, write_table, write_workbook
from busdata.phantoms.layouts import LAYOUTS

SIZE = (96, 112)
BUSI, BUS_BRA = Path("path/to/BUSI"), Path("path/to/BUSBRA")
OTHERS = ("BrEaST", "BUS-UCLM", "BUSI-WHU", "BUID", "tn3k", "tg3k", "LUS", "MMOTU", "VideoBUS", "BUS_UC")  # in data/


def furnish():
    """Fill the current folder."""
    rng = np.random.default_rng(0)

    def draw(count):
        return [draw_scan(TUMOURS[n % len(TUMOURS)], str(n + 1), rng, size=SIZE) for n in range(count)]

    scans = draw(13)
    truths = LAYOUTS["busi"].write(BUSI, [*scans, scans[0]])  # the last is a duplicate of the first
    LAYOUTS["bus-bra"].write(BUS_BRA, draw(10))
    LAYOUTS["folder"].write(Path("path/to/our-scans"), draw(3))
    write_cohort("cohort", 8, LEAST_SHAPE)
    _published()
    _own_data(scan.phantom.image for scan in draw(9))
    _clinic(scan.phantom.image for scan in draw(4))
    _their_splits(truths)
    _workspace()


def _published():
    for folder in OTHERS:
        LAYOUTS[folder.lower().replace("_", "-")](Path("data", folder), 2)
    for known in (BUSI, BUS_BRA):
        Path("data", known.name).symlink_to(".." / known)


def _own_data(images):
    for part in ("train", "val", "test"):
        save_picture(next(images), Path("my_data", part, f"{part}_scan.png"))
    save_picture(next(images), Path("new-scans/scan.png"))
    shutil.copytree("new-scans", "new_scans")
    for patient in ("A1", "B2"):
        write_dicom(Path("export", f"{patient}.dcm"), next(images), PatientID=patient)
    write_workbook(Path("patients.xlsx"), [("patient", "label"), ("A1", "benign"), ("B2", "malignant")])
    for number, image in enumerate(images):
        save_picture(image, Path("slices/P01", f"{number:03}.png"))
    shutil.make_archive("slices", "zip", "slices")


def _clinic(images):
    rows = [("image", "Hosp No", "label")]
    for number, image in enumerate(images):
        name = f"US_{4410000 + number // 2}_{'LR'[number % 2]}_AP.png"
        save_picture(image, Path("clinic", name))
        rows.append((name, str(4410000 + number // 2), "IDC"))
    write_table(Path("visits.csv"), rows)


def _their_splits(truths):
    """`their_split.csv` has the duplicates in two parts, and the others have both in train."""
    rows = list(zip([truth.path for truth in truths], cycle(["train", "train", "val", "test"]), strict=False))
    write_table(Path("split.csv"), [("image", "part"), *rows])
    for name in ("their_split.csv", "their-split.csv"):
        write_table(Path(name), [("image", "part"), *rows[:-1], (rows[-1][0], "test")])
    listed = {part: [path for path, own in rows if own == part] for part in ("train", "val", "test")}
    for part in ("train", "test"):
        Path(f"{part}.txt").write_text("\n".join(listed[part]))
    write_json(
        Path("splits_final.json"), [{part: [Path(one).stem for one in listed[part]] for part in ("train", "val")}]
    )
    for truth in truths:
        Path("their_masks", truth.path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(BUSI / truth.masks[0], Path("their_masks", truth.path))
    shutil.copytree("their_masks", "masks")
    Path("Downloads").mkdir()
    write_table(Path("Downloads/decisions.csv"), [("decision", "sample"), ("exclude", f"busi/{truths[1].path}")])


def _workspace():
    """As a reader has it who has followed the README."""
    busdata.audit([BUSI, BUS_BRA])
    for name, folds in {"main": None, "v1": None, "cv": 3}.items():
        busdata.split(name, folds=folds)
    Path("shared").mkdir()
    shutil.copy("manifests/splits/main.parquet", "shared")
    run = busdata.train("ratnet", split="main").folder
    for name in ("RUN", "BASELINE_RUN", "OTHER_RUN..."):
        shutil.copytree(run, name)
