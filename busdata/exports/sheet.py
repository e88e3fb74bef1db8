"""The CSV files that every export has. With nothing else beside the images, they are the `csv` format."""

import io
import json

import pandas as pd

from busdata.exports.cases import DESCRIPTION
from busdata.exports.format import Bundle, Format
from busdata.sources.exported import SHEET

COLUMNS = ["name", "image", "mask", *DESCRIPTION]
FORMULA = r"\s*[=+\-@]|[\t\r]"  # how a cell begins that a spreadsheet would run


def sheet(cases: pd.DataFrame) -> bytes:
    boxes = cases["boxes"].map(lambda own: json.dumps([box.tolist() for box in own]), na_action="ignore")
    return as_csv(cases[COLUMNS].assign(boxes=boxes))


def as_csv(rows: pd.DataFrame) -> bytes:
    """An apostrophe keeps text that looks like a formula text."""
    return rows.replace(f"^({FORMULA})", r"'\1", regex=True).to_csv(index=False, lineterminator="\r\n").encode()


def from_csv(content: bytes) -> pd.DataFrame:
    """The cells that `as_csv` was given, as text."""
    rows = pd.read_csv(io.BytesIO(content), dtype=str, keep_default_na=False)
    return rows.replace(f"^'({FORMULA})", r"\1", regex=True)


def _index(bundle: Bundle) -> list[str]:
    return [f"{SHEET} has a row for each case, with its part, its fold and the paths of its image and mask."]


FORMAT = Format("CSV", _index)
