"""A MONAI datalist, as `load_decathlon_datalist` and Auto3DSeg read it."""

import pandas as pd

from busdata.exports.format import Bundle, Format, Places, require_one_kind, side_by_side
from busdata.exports.rounds import is_folded

DATALIST = "datalist.json"
LISTS = {"train": "training", "val": "validation", "test": "test"}


def _place(cases: pd.DataFrame) -> Places:
    require_one_kind(cases)
    return side_by_side(cases)


def _index(bundle: Bundle) -> list[str]:
    """A part without cases has no list, since MONAI fails on an empty `test` with no word of the cause."""
    cases = bundle.cases
    lists = {key: _entries(own) for part, key in LISTS.items() if len(own := cases[cases["part"] == part])}
    about = {"name": bundle.split, "modality": {"0": "ultrasound"}, "labels": {"0": "background", "1": "lesion"}}
    bundle.write_json(DATALIST, about | lists)
    notes = [f"{DATALIST} has the lists {', '.join(lists)}, with paths relative to its own folder."]
    if is_folded(cases):
        notes.append("A training entry validates in its `fold`, and one without a `fold` always trains.")
    return notes


def _entries(cases: pd.DataFrame) -> list[dict[str, object]]:
    return [
        {"image": image, "label": mask} | ({} if pd.isna(fold) else {"fold": int(fold)})
        for image, mask, fold in zip(cases["image"], cases["mask"], cases["fold"], strict=True)
    ]


FORMAT = Format("a MONAI datalist", _index, _place, holds=("mask",))
