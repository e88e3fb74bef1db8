import json

import pytest

from busdata.errors import BusdataError
from busdata.sources.published.videobus import COPY, ONE_PATIENT, ORIGINAL
from busdata.sources.record import Shapes

TRAIN, VAL = "imagenet_vid_train_15frames.json", "imagenet_vid_val.json"


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def test_boxes_go_out_raw_and_an_unlisted_frame_has_none(drawn, read):
    root, truths = drawn("videobus")
    reading = read(root)
    _, backwards, outside, unlisted = (reading.records[truth.path] for truth in truths[:4])
    assert (backwards.shapes.boxes[0][2] < 0, outside.shapes.boxes[0][0]) == (True, -5)
    assert (unlisted.shapes, unlisted.frame_index, unlisted.label) == (None, 3, "malignant")


def test_one_set_of_annotations_is_used_and_the_other_is_named(release, drawn, read):
    root, first = release("videobus"), drawn("videobus")[1][0]
    default, chosen = read(root), read(root, table=root / "test.json")
    lefts = [reading.records[first.path].shapes.boxes[0][0] for reading in (default, chosen)]
    assert lefts == [first.box[0], first.box[0] + 3]
    assert f"from {TRAIN} and {VAL}, not from test.json and trainval.json" in default.findings[0].message
    assert {place.part for places in chosen.column("official").values() for place in places} == {"train", "test"}
    (root / TRAIN).rename(root / "train.json")
    (root / VAL).rename(root / "val.json")
    assert read(root).records == default.records


def test_a_listed_frame_without_boxes_a_wrong_class_and_a_lost_frame(release, drawn, read):
    root, truths = release("videobus"), drawn("videobus")[1]
    edit(root / TRAIN, lambda content: (content["annotations"].pop(0), content["annotations"][0].update(category_id=1)))
    (root / truths[-1].path).unlink()
    reading = read(root)
    assert reading.records[truths[0].path].shapes == Shapes(boxes=(), size=(280, 340))
    assert reading.checks == [("annotation", truths[0].path), ("missing-files", None), ("annotation", None)]


def test_damaged_annotations_are_refused(release, read):
    root = release("videobus")
    edit(root / VAL, lambda content: content["annotations"][0].pop("bbox"))
    with pytest.raises(BusdataError, match=r"val\.json is not COCO-video JSON.*bbox"):
        read(root)
    (root / VAL).write_text('{"videos": [')
    with pytest.raises(BusdataError, match=r"val\.json is cut short"):
        read(root)


def test_errata_link_videos_whichever_folder_holds_them(lay_out, read):
    videos = [f"benign/{COPY}", f"malignant/{ORIGINAL}", f"benign/{ONE_PATIENT[0]}"]
    videos += [*(f"malignant/{video}" for video in ONE_PATIENT[1:]), "benign/x1234567890abcdef"]
    reading = read(lay_out(*(f"rawframes/{video}/000000.png" for video in videos)))
    records = [reading.records[f"rawframes/{video}/000000.png"] for video in videos]
    assert [record.patient for record in records] == [ORIGINAL] * 2 + [ONE_PATIENT[0]] * 4 + [None]
    assert (records[2].label, records[2].source_label) == ("malignant", "benign")
    assert [check for check, _ in reading.checks] == ["erratum"] * 5 + ["annotation"]
