"""MMOTU: two sets that restart their ids, masks in dark colours, and normal ovaries that are outlined too."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from numpy.random import Generator

from busdata.phantoms.datasets import Layout, Scan, Truth, draw_stills
from busdata.phantoms.files import save_picture, write_table

CLASSES = (0, 5, 7, 2)
NORMAL = 5
COLOURS = ((64, 0, 0), (0, 64, 0), (0, 0, 64))


def draw(count: int, rng: Generator) -> list[Scan]:
    return draw_stills(("benign",), count, rng)


def write(root: Path, scans: Sequence[Scan]) -> list[Truth]:
    cut = len(scans) - len(scans) // 3
    return _write_set(root, "OTU_2d", scans[:cut]) + _write_set(root, "OTU_3d", scans[cut:])


def _write_set(root: Path, folder: str, scans: Sequence[Scan]) -> list[Truth]:
    truths, lists = [], defaultdict(list)
    for number, (scan, kind, colour) in enumerate(zip(scans, cycle(CLASSES), cycle(COLOURS)), 1):
        image = f"{folder}/images/{number}.JPG"
        mask = f"{folder}/annotations/{number}.PNG"
        part = "train" if number % 3 else "val"
        save_picture(scan.phantom.image, root / image, "RGB")
        coloured = scan.phantom.mask[..., None] * np.array(colour, np.uint8)
        save_picture(coloured, root / mask)
        for ending in ("_binary.PNG", "_binary_binary.PNG"):
            save_picture(scan.phantom.mask.astype(np.uint8), root / mask.replace(".PNG", ending))
        lists[f"{part}.txt"].append([str(number)])
        lists[f"{part}_cls.txt"].append([f"{number}.JPG  {kind}"])
        truths.append(Truth.of(scan, image, mask, part=part, label="normal" if kind == NORMAL else None))
    for name, lines in lists.items():
        write_table(root / folder / name, lines)
    return truths


LAYOUT = Layout("mmotu", "MMOTU", draw, write)
