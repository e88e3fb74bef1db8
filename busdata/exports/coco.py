"""COCO instances: an annotation for each lesion, with its exact pixels if it has a mask."""

from collections.abc import Mapping
from itertools import chain, count
from typing import Any

import cv2
import pandas as pd

from busdata.arrays import Mask
from busdata.exports.cases import is_folded, rounds
from busdata.exports.format import Bundle, Format
from busdata.media.masks import pack_mask, run_lengths, unpack_mask
from busdata.parallel import each

Json = dict[str, Any]  # an object in the file

LESION = {"id": 1, "name": "lesion"}


def _index(bundle: Bundle) -> list[str]:
    cases = bundle.cases.assign(id=range(1, len(bundle.cases) + 1))
    annotations = _annotations(cases, bundle.masks)
    for name, own in _sets(cases).items():
        if own.empty:
            continue
        content = {
            "info": {"description": f"The split {bundle.split}"},
            "images": [_image(case) for case in own.itertuples()],
            "annotations": list(chain.from_iterable(annotations[image] for image in own["id"])),
            "categories": [LESION],
        }
        bundle.write_json(f"annotations/{name}.json", content, indent=None)
    notes = ["The files in annotations/ name the images in images/. An image without annotations shows no lesion."]
    if (cases["supervision"] == "box").any():
        notes.append("The annotations of box-only images have no `segmentation`.")
    return notes


def _sets(cases: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The cases of each annotation file, by its name."""
    sets = {part: cases[cases["part"] == part] for part in ("val", "test")}
    if is_folded(cases):
        for fold, (train, val) in enumerate(rounds(cases)):
            sets[f"train_fold{fold}"] = train
            sets[f"val_fold{fold}"] = val
    else:
        sets["train"] = cases[cases["part"] == "train"]
    return sets


def _annotations(cases: pd.DataFrame, masks: Mapping[str, bytes]) -> dict[int, list[Json]]:
    """The annotations of each image, by its id. They are numbered straight through the whole export."""
    rows = list(cases.itertuples())
    found = each(lambda at: _lesions(rows[at], masks), range(len(rows)), "Encoding masks", pure=True)
    numbers = count(1)
    annotations: dict[int, list[Json]] = {}
    for image, lesions in enumerate(found, 1):
        annotations[image] = []
        for lesion in lesions:
            ids = {"id": next(numbers), "image_id": image, "category_id": LESION["id"], "iscrowd": 0}
            annotations[image].append(ids | lesion)
    return annotations


def _image(case: Any) -> Json:
    return {
        "id": case.id,
        "file_name": case.name + case.ending,
        "height": int(case.height),
        "width": int(case.width),
        "label": case.label if pd.notna(case.label) else None,
    }


def _lesions(case: Any, masks: Mapping[str, bytes]) -> list[Json]:
    """The box and the area of each lesion, with its pixels if the case has a mask."""
    lesions = []
    if case.supervision == "box":
        for corners in case.boxes:
            left, top, right, bottom = corners.tolist()
            width, height = right - left, bottom - top
            lesions.append({"bbox": [left, top, width, height], "area": width * height})
    elif case.lesion_pixels:
        _, numbered, stats, _ = cv2.connectedComponentsWithStats(unpack_mask(masks[case.mask_hash]))
        for number, (*box, area) in enumerate(stats[1:].tolist(), 1):
            lesions.append({"bbox": box, "area": area, "segmentation": _runs(numbered == number)})
    return lesions


def _runs(mask: Mask) -> Json:
    """Encode a mask as runs down the columns, background first. Polygons would lose holes and the outermost pixels."""
    return {"size": list(mask.shape), "counts": run_lengths(pack_mask(mask.T)).tolist()}


FORMAT = Format("COCO", _index, holds=("mask", "box"), volumes=False)
