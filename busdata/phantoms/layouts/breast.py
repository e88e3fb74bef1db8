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
    return [draw_scan(LABELS[n % len(LABELS)], str(n + 1), rng, LESIONS.get(n % 30, 1)) for n in range(count)]


def write(root: Path, scans: Sequence[Scan]) -> list[Truth]:
    truths, rows = [], []
    for case, scan in enumerate(scans, 1):
        image, lesions = f"case{case:03}.png", scan.phantom.lesions
        masks = [f"case{case:03}_{f'other{extra}' if extra else 'tumor'}.png" for extra in range(len(lesions))]
        for name, pixels in zip([image, *masks], [scan.phantom.image, *lesions], strict=True):
            save_picture(pixels, root / name, "RGBA")
        named = ("".join(masks[:1]) or None, "&".join(masks[1:]) or None)
        rows.append((case, image, *named, PIXEL_CM, 50 if case % 2 else "not available", "4a", scan.label))
        truths.append(Truth.of(scan, image, *masks, spacing=(10 * PIXEL_CM, 10 * PIXEL_CM, None)))
    write_workbook(root.parent / WORKBOOK, [(*COLUMNS, "Classification"), *rows], DICTIONARY)
    return truths


LAYOUT = Layout("breast", "BrEaST-Lesions_USG-images_and_masks", draw, write)
