"""TDSC-ABUS: a placeholder for the spacing, and volumes that are not where the table's paths point."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from numpy.random import Generator

from busdata.phantoms.datasets import TUMOURS, Layout, Scan, Truth
from busdata.phantoms.files import write_nrrd, write_table
from busdata.phantoms.sweeps import draw_volume
from busdata.phantoms.tissue import Phantom

SPACING = (0.073, 0.2, 0.475674)
PARTS = (("Train", "train"), ("Validation", "val"), ("Train", "train"), ("Test", "test"))
LABEL_COLUMNS = ("case_id", "label", "data_path", "mask_path")
BOX_COLUMNS = ("id", "c_x", "c_y", "c_z", "len_x", "len_y", "len_z")


def draw(count: int, rng: Generator) -> list[Scan]:
    """Draw a whole volume as each scan."""
    scans = []
    for label in islice(cycle(TUMOURS), count):
        volume = draw_volume(label, seed=int(rng.integers(2**63)))
        scans.append(Scan(Phantom(volume.voxels, (volume.mask,)), label))
    return scans


def write(root: Path, scans: Sequence[Scan]) -> list[Truth]:
    truths = []
    labels, boxes = defaultdict(list), defaultdict(list)
    for case, (scan, (folder, part)) in enumerate(zip(scans, cycle(PARTS))):
        data, mask = f"DATA_{case:03}.nrrd", f"MASK_{case:03}.nrrd"
        data_path = f"{folder}/DATA/DATA00_49/{data}" if folder == "Train" else f"{folder}/DATA/{data}"
        mask_path = f"{folder}/MASK/{mask}"
        write_nrrd(root / data_path, scan.phantom.image, (1, 1, 1))
        write_nrrd(root / mask_path, scan.phantom.mask.astype(np.uint8), (1, 1, 1))
        inside = np.argwhere(scan.phantom.mask)
        low, high = inside.min(axis=0), inside.max(axis=0)
        centre, lengths = (low + high) / 2, high - low
        labels[folder].append((case, scan.label[0].upper(), f"DATA\\{data}", f"MASK\\{mask}"))
        boxes[folder].append((case, *centre.tolist(), *lengths.tolist()))
        truths.append(Truth.of(scan, data_path, mask_path, part=part, spacing=SPACING))
    for folder in labels:
        write_table(root / folder / "labels.csv", [LABEL_COLUMNS, *labels[folder]], newline="\r\n")
        write_table(root / folder / "bbx_labels.csv", [BOX_COLUMNS, *boxes[folder]], newline="\r\n")
    return truths


LAYOUT = Layout("tdsc-abus", "TDSC-ABUS", draw, write)
