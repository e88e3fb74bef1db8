"""COCO instances: an annotation for each lesion, with its exact pixels if it has a mask."""

from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

import cv2
import numpy as np
import pandas as pd

from busdata.arrays import Mask
from busdata.exports.format import Bundle, Format
from busdata.exports.rounds import is_folded, rounds
from busdata.media.masks import pack_mask, run_lengths, unpack_mask
from busdata.parallel import each

Entry = dict[str, Any]

LESION = {"id": 1, "name": "lesion"}


def _index(bundle: Bundle) -> list[str]:
    cases, numbers = bundle.cases.assign(id=range(1, len(bundle.cases) + 1)), count(1)
    rows = list(cases.itertuples())
    found = each(lambda at: _lesions(rows[at], bundle.masks), range(len(rows)), "Encoding masks", pure=True)
    annotations = {
        image: [
            {"id": next(numbers), "image_id": image, "category_id": LESION["id"], "iscrowd": 0} | one for one in own
        ]
        for image, own in enumerate(found, 1)
    }
    files = {f"annotations/{name}.json": own for name, own in _sets(cases) if len(own)}
    for name, own in files.items():
        content = {
            "info": {"description": f"The split {bundle.split}"},
            "images": [_image(case) for case in own.itertuples()],
            "annotations": [one for image in own["id"] for one in annotations[image]],
            "categories": [LESION],
        }
        bundle.write_json(name, content, indent=None)
    notes = ["The files in annotations/ name the images in images/. An image without annotations shows no lesion."]
    if (cases["supervision"] == "box").any():
        notes.append("The annotations of box-only images have no `segmentation`.")
    return notes


def _sets(cases: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    yield from ((part, cases[cases["part"] == part]) for part in ("val", "test"))
    if not is_folded(cases):
        yield "train", cases[cases["part"] == "train"]
        return
    for fold, (train, val) in enumerate(rounds(cases)):
        yield from ((f"train_fold{fold}", train), (f"val_fold{fold}", val))


def _image(case: Any) -> Entry:
    entry = {"id": case.id, "file_name": case.name + case.ending, "height": int(case.height), "width": int(case.width)}
    return entry | {"label": case.label if pd.notna(case.label) else None}


def _lesions(case: Any, masks: Mapping[str, bytes]) -> list[Entry]:
    if case.supervision == "box":
        boxes = (
            [left, top, right - left, bottom - top] for left, top, right, bottom in map(np.ndarray.tolist, case.boxes)
        )
        return [{"bbox": box, "area": box[2] * box[3]} for box in boxes]
    if not case.lesion_pixels:
        return []
    _, numbered, stats, _ = cv2.connectedComponentsWithStats(unpack_mask(masks[case.mask_hash]))
    return [
        {"bbox": box, "area": area, "segmentation": _runs(numbered == number)}
        for number, (*box, area) in enumerate(stats[1:].tolist(), 1)
    ]


def _runs(mask: Mask) -> Entry:
    """Down the columns, beginning with background. Polygons would lose holes and the outermost pixels."""
    return {"size": list(mask.shape), "counts": run_lengths(pack_mask(mask.T)).tolist()}


FORMAT = Format("COCO", _index, holds=("mask", "box"), volumes=False)
