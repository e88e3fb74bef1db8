"""Plain folders: one for each part or fold, with its own folders of images and masks."""

import pandas as pd

from busdata.exports.cases import is_folded, part_names
from busdata.exports.format import Bundle, Format, Places
from busdata.sources.contents import SHEET


def _place(cases: pd.DataFrame) -> Places:
    """Put each case in its part's folder.

    Images without a mask lie apart, since loaders pair sorted folders or take a missing mask for an empty one.
    """
    parts = part_names(cases)
    files = cases["name"] + cases["ending"]
    images = (cases["supervision"] == "mask").map({True: "/images/", False: "/unmasked/"})
    return parts + images + files, parts + "/masks/" + files


def _index(bundle: Bundle) -> list[str]:
    notes = ["Each part has images/ and masks/, with the same file names."]
    if is_folded(bundle.cases):
        notes.append("To validate on one fold, train on the other folds, and on train/ if there is one.")
    if bundle.cases["mask"].hasnans:
        notes.append(f"The images in unmasked/ have no mask, which does not make them healthy; {SHEET} has any boxes.")
    return notes


FORMAT = Format("plain folders", _index, _place)
