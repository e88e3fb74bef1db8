"""BrEaST: RGBA files, no masks for normal cases, and a workbook beside the folder."""

from collections.abc import Sequence
from pathlib import Path

from numpy.random import Generator

from busdata.phantoms.datasets import LABELS, Layout, Scan, Truth, draw_scan
from busdata.phantoms.files import save_picture, write_workbook

COLUMNS = ("CaseID", "Image_filename", "Mask_tumor_filename", "Mask_other_filename", "Pixel_size", "Age", "BIRADS")
DICTIONARY = [("type", "description"), ("Case_ID", "unique identifier"), ("Image_filename", "filename")]
WORKBOOK = "BrEaST-Lesions-USG-clinical-data-Dec-15-2023.xlsx"
PIXEL_CM = 0.0078125
LESIONS = {1: 3}  # by the case's place in every 30


def draw(count: int, rng: Generator) -> list[Scan]:
    scans = []
    for index in range(count):
        label = LABELS[index % len(LABELS)]
        scans.append(draw_scan(label, str(index + 1), rng, LESIONS.get(index % 30, 1)))
    return scans


def write(root: Path, scans: Sequence[Scan]) -> list[Truth]:
    truths, rows = [], []
    for case, scan in enumerate(scans, 1):
        image = f"case{case:03}.png"
        save_picture(scan.phantom.image, root / image, "RGBA")
        masks = []
        for extra, lesion in enumerate(scan.phantom.lesions):
            masks.append(f"case{case:03}_other{extra}.png" if extra else f"case{case:03}_tumor.png")
            save_picture(lesion, root / masks[-1], "RGBA")
        tumour_mask = masks[0] if masks else None
        other_masks = "&".join(masks[1:]) or None
        age = 50 if case % 2 else "not available"
        rows.append((case, image, tumour_mask, other_masks, PIXEL_CM, age, "4a", scan.label))
        truths.append(Truth.of(scan, image, *masks, spacing=(10 * PIXEL_CM, 10 * PIXEL_CM, None)))
    write_workbook(root.parent / WORKBOOK, [(*COLUMNS, "Classification"), *rows], DICTIONARY)
    return truths


LAYOUT = Layout("breast", "BrEaST-Lesions_USG-images_and_masks", draw, write)
