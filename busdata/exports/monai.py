"""A MONAI datalist, as `load_decathlon_datalist` and Auto3DSeg read it."""

import pandas as pd

from busdata.exports.cases import is_folded
from busdata.exports.format import Bundle, Format, Places, require_one_kind, side_by_side

DATALIST = "datalist.json"
LISTS = {"train": "training", "val": "validation", "test": "test"}


def _place(cases: pd.DataFrame) -> Places:
    require_one_kind(cases)
    return side_by_side(cases)


def _index(bundle: Bundle) -> list[str]:
    """Write the datalist. An empty part has no list, since MONAI fails on an empty `test` with no word of the cause."""
    cases = bundle.cases
    lists = {}
    for part, key in LISTS.items():
        own = cases[cases["part"] == part]
        if not own.empty:
            lists[key] = _entries(own)
    about = {"name": bundle.split, "modality": {"0": "ultrasound"}, "labels": {"0": "background", "1": "lesion"}}
    bundle.write_json(DATALIST, about | lists)
    notes = [f"{DATALIST} has the lists {', '.join(lists)}, with paths relative to its own folder."]
    if is_folded(cases):
        notes.append("A training entry validates in its `fold`, and one without a `fold` always trains.")
    return notes


def _entries(cases: pd.DataFrame) -> list[dict[str, object]]:
    entries = []
    for image, mask, fold in zip(cases["image"], cases["mask"], cases["fold"], strict=True):
        entry = {"image": image, "label": mask}
        if pd.notna(fold):
            entry["fold"] = int(fold)
        entries.append(entry)
    return entries


FORMAT = Format("a MONAI datalist", _index, _place, holds=("mask",))
