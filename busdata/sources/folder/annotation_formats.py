"""LabelMe, bare point lists, COCO and YOLO. A malformed file raises whatever Python does."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from busdata.sources.record import Box, Point, coordinate

_CIRCLE_POINTS = 64  # the polygon then has 99.8% of the circle's area
_YOLO_LINE = re.compile(r"\s*\d+(\.0*)?([ \t]+-?[\d.]+([eE][-+]?\d+)?){4,}[ \t]*(\r?\n|$)")
_MOST_RELATIVE = 1.5  # a YOLO coordinate may overshoot the frame a little; beyond this it is in pixels


@dataclass(frozen=True)
class Figure:
    """One object. With neither polygons nor a box, it is of a kind that is not read."""

    name: str
    polygons: tuple[tuple[Point, ...], ...] = ()
    box: Box | None = None
    run_length: bool = False


@dataclass(frozen=True)
class Drawing:
    """What one file draws on one image."""

    file: str
    figures: tuple[Figure, ...]
    image: str = ""  # as the file names it
    size: tuple[int, int] | None = None
    relative: bool = False
    boxes_only: bool = False
    complete: bool = True  # what it does not mark is no lesion


def bounds(points: Sequence[Point]) -> Box:
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def is_labelme(data: Any) -> bool:
    return isinstance(data, dict) and isinstance(data.get("shapes"), list)


def labelme(file: str, data: Any) -> Drawing:
    figures = tuple(map(_labelme_figure, data["shapes"]))
    return Drawing(file, figures, data.get("imagePath") or "", _size(data.get("imageHeight"), data.get("imageWidth")))


def _labelme_figure(shape: Any) -> Figure:
    name, kind, corners = str(shape.get("label")), shape.get("shape_type") or "polygon", _points(shape["points"])
    if kind == "rectangle":
        return Figure(name, box=bounds(corners))
    if kind == "circle":
        (x, y), radius = corners[0], math.dist(*corners)
        angles = (math.tau * at / _CIRCLE_POINTS for at in range(_CIRCLE_POINTS))
        return Figure(name, (tuple((x + radius * math.cos(a), y + radius * math.sin(a)) for a in angles),))
    return Figure(name, (corners,) if kind == "polygon" and len(corners) > 2 else ())


def is_points(data: Any) -> bool:
    return isinstance(data, list) and len(data) > 2 and all(map(_is_point, data))


def _is_point(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and all(isinstance(one, int | float) for one in value)


def points(file: str, data: Any, name: str) -> Drawing:
    return Drawing(file, (Figure(name, (_points(data),)),), complete=False)


def is_coco(data: Any) -> bool:
    """A file that lists images but annotates none is a test set whose truth is withheld."""
    return isinstance(data, dict) and "images" in data and bool(data.get("annotations"))


def coco(file: str, data: Any) -> Iterator[Drawing]:
    names = {str(category["id"]): str(category["name"]) for category in data.get("categories", ())}
    figures: dict[str, list[Figure]] = {str(image["id"]): [] for image in data["images"]}
    if len(figures) < len(data["images"]):
        raise ValueError("two images have one id")
    for annotation in data["annotations"]:
        category = str(annotation.get("category_id"))
        figures[str(annotation["image_id"])].append(_coco_figure(annotation, names.get(category, category)))
    boxes_only = not any(figure.polygons for found in figures.values() for figure in found)
    by_name: dict[tuple[str, tuple[int, int] | None], list[Figure]] = defaultdict(list)
    for image in data["images"]:
        by_name[image["file_name"], _size(image.get("height"), image.get("width"))] += figures[str(image["id"])]
    for (name, size), found in by_name.items():
        yield Drawing(file, tuple(found), name, size, boxes_only=boxes_only)


def _coco_figure(annotation: Any, name: str) -> Figure:
    outline = annotation.get("segmentation")
    if outline and isinstance(outline, list):
        parts = outline if isinstance(outline[0], list) else [outline]
        if polygons := tuple(_paired(part) for part in parts if len(part) > 4):
            return Figure(name, polygons)
    if not annotation.get("bbox"):
        return Figure(name)
    corner, sides = _paired(annotation["bbox"])
    return Figure(name, box=(*corner, *sides), run_length=bool(outline) and isinstance(outline, dict))


def is_yolo(text: str) -> bool:
    return not text.strip() or _YOLO_LINE.match(text) is not None


def yolo(file: str, text: str, names: Sequence[str]) -> Drawing:
    lines = (line.split() for line in text.splitlines())
    return Drawing(file, tuple(_yolo_figure(cells, names) for cells in lines if cells), relative=True)


def _yolo_figure(cells: list[str], names: Sequence[str]) -> Figure:
    number, corners = int(float(cells[0])), _paired(cells[1:])
    if len(corners) < 2 or max(map(max, corners)) > _MOST_RELATIVE:
        raise ValueError("not in fractions of the frame")
    name = names[number].strip() if number < len(names) else str(number)
    if len(corners) > 2:
        return Figure(name, (corners,))
    (x, y), (width, height) = corners
    return Figure(name, box=(x - width / 2, y - height / 2, width, height))


def _paired(numbers: Sequence[Any]) -> tuple[Point, ...]:
    return _points(list(zip(numbers[::2], numbers[1::2], strict=True)))


def _points(pairs: Sequence[Any]) -> tuple[Point, ...]:
    return tuple((coordinate(x), coordinate(y)) for x, y in pairs)


def _size(height: Any, width: Any) -> tuple[int, int] | None:
    return (int(height), int(width)) if height and width else None
