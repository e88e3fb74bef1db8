"""The CSV files that every export has. With nothing else beside the images, they are the `csv` format."""

import json

import pandas as pd

from busdata.exports.cases import DESCRIPTION
from busdata.exports.format import Bundle, Format
from busdata.sources.contents import SHEET
from busdata.spreadsheet import as_csv

COLUMNS = ["name", "image", "mask", *DESCRIPTION]


def sheet(cases: pd.DataFrame) -> bytes:
    """The table of cases, as CSV with the boxes in JSON."""
    boxes = cases["boxes"].map(lambda own: json.dumps([box.tolist() for box in own]), na_action="ignore")
    return as_csv(cases[COLUMNS].assign(boxes=boxes))


def _index(bundle: Bundle) -> list[str]:
    return [f"{SHEET} has a row for each case, with its part, its fold and the paths of its image and mask."]


FORMAT = Format("CSV", _index)
