import numpy as np
import pytest
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tests.exports.studies import mask_of, paths


def test_masks_boxes_and_areas_agree(stills, export):
    result = export(stills, "coco")
    coco, drawn = COCO(result.path / "annotations/train.json"), {}
    for lesion in coco.anns.values():
        if "segmentation" in lesion:
            [path] = paths(result, [coco.imgs[lesion["image_id"]]["file_name"].removesuffix(".png")])
            drawn[path] = drawn.get(path, 0) + coco.annToMask(lesion)
            assert rle.toBbox(coco.annToRLE(lesion)).tolist() == lesion["bbox"]
            assert rle.area(coco.annToRLE(lesion)) == lesion["area"]
    assert len(drawn) == 3 and all(np.array_equal(mask, mask_of(path)) for path, mask in drawn.items())


@pytest.mark.parametrize(("part", "kind"), [("train", "bbox"), ("val", "segm")])
def test_the_truth_scores_one(stills, export, part, kind):
    coco = COCO(export(stills, "coco").path / f"annotations/{part}.json")
    guesses = [
        {"image_id": one["image_id"], "category_id": 1, "score": 1}
        | ({"bbox": one["bbox"]} if kind == "bbox" else {"segmentation": coco.annToRLE(one)})
        for one in coco.anns.values()
    ]
    evaluation = COCOeval(coco, coco.loadRes(guesses), kind)
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(1)
