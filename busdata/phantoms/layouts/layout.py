"""What a phantom layout is, and the tables that layouts write."""

import csv
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator

from busdata.phantoms.scans import Scan, Truth

LABELS = ("benign", "malignant", "benign", "normal", "malignant", "benign")  # about BUSI's shares
TUMOURS = ("malignant", "benign", "benign")

Rows = Iterable[Sequence[object]]


@dataclass(frozen=True)
class Layout:
    """Call it to write `count` images into `root`, which becomes the dataset's own folder."""

    name: str  # the source's id, which also keeps two layouts from drawing the same frames
    folder: str  # the name of that folder in the release
    scans: Callable[[int, Generator], list[Scan]]
    write: Callable[[Path, Sequence[Scan]], list[Truth]]

    def draw(self, count: int, seed: int = 0) -> list[Scan]:
        return self.scans(count, np.random.default_rng([seed, *self.name.encode()]))

    def __call__(self, root: Path, count: int, seed: int = 0) -> list[Truth]:
        return self.write(root, self.draw(count, seed))


def write_table(path: Path, rows: Rows, delimiter: str = ",", newline: str = "\n", encoding: str = "utf-8") -> None:
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter, lineterminator=newline).writerows(rows)


def write_workbook(path: Path, *sheets: Rows) -> None:
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)


def write_json(path: Path, content: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content), encoding="utf-8")
