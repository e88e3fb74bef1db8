import json

import pytest

from busdata.sources.record import LESION_FREE, Shapes

POINTS = [[1, 2], [9, 2], [5, 8]]
OUTLINE = (((1, 2), (9, 2), (5, 8)),)


def labelme(*shapes):
    shapes = [{"label": label, "shape_type": kind, "points": points} for label, kind, points in shapes]
    return json.dumps({"shapes": shapes, "imagePath": "old.png", "imageHeight": 20, "imageWidth": 30})


def coco(*annotations, names=("a.png", "b.png")):
    images = [{"id": at, "file_name": name} for at, name in enumerate(names)]
    marks = [{"image_id": 0, "category_id": 1, "bbox": [1, 2, 8, 6]} | one for one in annotations]
    return json.dumps({"images": images, "annotations": marks, "categories": [{"id": 1, "name": "malignant"}]})


@pytest.fixture
def drawn(lay_out, own):
    return lambda texts, **options: own(lay_out("images/a.png", "images/b.png", texts=texts), **options)


@pytest.mark.parametrize("name", ["images/a.json", "annotations/a.json", "json/a.json"])
def test_labelme_polygons_go_to_the_image_of_their_name(drawn, name):
    reading = drawn({name: labelme(("benign", "polygon", POINTS), ("benign", "rectangle", [[0, 0], [10, 10]]))})
    assert reading.values("shapes", "label") == [(Shapes(OUTLINE, size=(20, 30)), "benign"), (None, None)]
    assert reading.findings == []


def test_a_lesion_without_an_outline_makes_boxes_of_all(drawn):
    reading = drawn({"images/a.json": labelme(("x", "polygon", POINTS), ("x", "rectangle", [[25, 15], [20, 10]]))})
    assert reading.values("shapes")[0] == Shapes(boxes=((1, 2, 8, 6), (20, 10, 5, 5)), size=(20, 30))
    assert reading.checks == [("annotation", "images/a.png")]


@pytest.mark.parametrize(("segment", "checks"), [(None, ["annotation"]), ("Mass", [])])
def test_an_organ_s_outline_is_no_lesion(drawn, segment, checks):
    texts = {f"segmentation/liver/{name}.json": "[[0,0],[50,0],[0,50]]" for name in "ab"}
    reading = drawn(texts | {"segmentation/mass/a.json": json.dumps(POINTS)}, segment=segment)
    assert (reading.values("shapes"), [check for check, _ in reading.checks]) == ([Shapes(OUTLINE), None], checks)


@pytest.mark.parametrize(
    ("extra", "shapes", "checks"),
    [
        ({"segmentation": [[1, 2, 9, 2, 5, 8]]}, [Shapes(OUTLINE), LESION_FREE], 0),
        ({"segmentation": []}, [Shapes(boxes=((1, 2, 8, 6),)), Shapes(boxes=())], 0),
        ({"segmentation": {"counts": "ab"}}, [Shapes(boxes=((1, 2, 8, 6),)), Shapes(boxes=())], 1),
    ],
)
def test_coco_speaks_for_every_image_that_it_lists(drawn, extra, shapes, checks):
    reading = drawn({"annotations/all.json": coco(extra)})
    assert (reading.values("shapes"), reading.values("label")) == (shapes, ["malignant", None])
    assert len(reading.findings) == checks


def test_coco_files_keep_to_their_folders_and_are_never_merged(lay_out, own):
    texts = {f"{part}/c.json": coco({"bbox": [at, 0, 1, 1]}) for at, part in enumerate(("test", "train"))}
    reading = own(lay_out("test/a.png", "train/a.png", texts=texts | {"train/d.json": coco({}, names=["a.png"])}))
    assert [shapes.boxes for shapes in reading.values("shapes")] == [((0, 0, 1, 1),), ((1, 0, 1, 1),)]
    assert [check for check, _ in reading.checks] == ["missing-files", "missing-files", "annotation"]


@pytest.mark.parametrize(
    ("line", "shapes"),
    [
        ("1 0.5 0.5 0.5 0.25\r\n", [{"boxes": ((0.25, 0.375, 0.5, 0.25),)}, {"boxes": ()}]),
        ("1 0 0 1 0 .5 1", [{"polygons": (((0, 0), (1, 0), (0.5, 1)),)}, {"polygons": ()}]),
    ],
)
def test_yolo_gives_fractions(drawn, line, shapes):
    reading = drawn({"labels/a.txt": line, "labels/b.txt": "", "classes.txt": "benign\nmalignant\n", "notes.txt": ""})
    assert reading.values("shapes") == [Shapes(**one, relative=True) for one in shapes]
    assert (reading.values("label"), reading.findings) == (["malignant", None], [])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"shapes": [{"lab'),
        ("a.json", labelme(("x", "line", POINTS[:2]))),
        ("a.json", "[[0,0],[1,NaN],[2,2]]"),
        ("a.txt", "0 50 50 10 10\n"),
        ("a.txt", "0 .5 .5 .1 .1 .9\n"),
        ("a.xml", "<annotation><bndbox/></annotation>"),
    ],
)
def test_an_unusable_annotation_is_reported_and_not_taken_for_none(drawn, name, text):
    reading = drawn({f"images/{name}": text}, lesion_free=True)
    assert reading.values("shapes") == [None, LESION_FREE]
    assert [check for check, _ in reading.checks] == ["annotation"]


def test_real_point_lists_give_the_masses(real_data, own):
    reading = own(real_data / "lus")
    assert {(label, bool(shapes)) for label, shapes in reading.values("label", "shapes")} == {
        ("benign", True),
        ("malignant", True),
        ("normal", False),
    }
