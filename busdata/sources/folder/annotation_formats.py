"""Parse LabelMe, bare point lists, COCO and YOLO. A malformed file raises whatever Python does."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from busdata.sources.record import Box, Point, coordinate

_CIRCLE_POINTS = 64  # the polygon then has 99.8% of the circle's area
_YOLO_LINE = re.compile(r"\s*\d+(\.0*)?([ \t]+-?[\d.]+([eE][-+]?\d+)?){4,}[ \t]*(\r?\n|$)")
_MOST_RELATIVE = 1.5  # a YOLO coordinate may overshoot the frame a little; beyond this it is in pixels

Polygon = tuple[Point, ...]


@dataclass(frozen=True)
class Region:
    """One annotated object. With neither polygons nor a box, it is of a kind that is not read."""

    name: str  # of its class
    polygons: tuple[Polygon, ...] = ()
    box: Box | None = None
    run_length: bool = False

    @property
    def bounds(self) -> Box:
        return self.box or _bounds(list(chain.from_iterable(self.polygons)))


@dataclass(frozen=True)
class Annotation:
    """The regions that one file marks on one image."""

    file: str
    regions: tuple[Region, ...]
    image: str = ""  # as the file names it
    size: tuple[int, int] | None = None
    relative: bool = False
    boxes_only: bool = False  # nothing is outlined in its whole file or set of files
    complete: bool = True  # what it does not mark is no lesion

    @property
    def outlined(self) -> list[Region]:
        return [region for region in self.regions if region.polygons]


def is_labelme(data: Any) -> bool:
    return isinstance(data, dict) and isinstance(data.get("shapes"), list)


def parse_labelme(file: str, data: Any) -> Annotation:
    regions = tuple(map(_labelme_region, data["shapes"]))
    size = _size(data.get("imageHeight"), data.get("imageWidth"))
    return Annotation(file, regions, data.get("imagePath") or "", size)


def _labelme_region(shape: Any) -> Region:
    name = str(shape.get("label"))
    kind = shape.get("shape_type") or "polygon"
    corners = _points(shape["points"])
    if kind == "rectangle":
        return Region(name, box=_bounds(corners))
    if kind == "circle":
        return Region(name, (_circle(corners[0], radius=math.dist(*corners)),))
    if kind == "polygon" and len(corners) > 2:
        return Region(name, (corners,))
    return Region(name)


def _circle(centre: Point, radius: float) -> Polygon:
    x, y = centre
    corners = []
    for step in range(_CIRCLE_POINTS):
        angle = math.tau * step / _CIRCLE_POINTS
        corners.append((x + radius * math.cos(angle), y + radius * math.sin(angle)))
    return tuple(corners)


def is_point_list(data: Any) -> bool:
    return isinstance(data, list) and len(data) > 2 and all(map(_is_point, data))


def _is_point(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and all(isinstance(number, int | float) for number in value)


def parse_point_list(file: str, data: Any, name: str) -> Annotation:
    """Read one polygon of the class `name`. Other files may outline more on the same image."""
    return Annotation(file, (Region(name, (_points(data),)),), complete=False)


def is_coco(data: Any) -> bool:
    """Whether it is COCO with annotations. One that only lists images is a test set whose truth is withheld."""
    return isinstance(data, dict) and "images" in data and bool(data.get("annotations"))


def parse_coco(file: str, data: Any) -> Iterator[Annotation]:
    """An annotation for every image that the file lists, even if nothing is marked on it."""
    class_names = {str(category["id"]): str(category["name"]) for category in data.get("categories", ())}
    by_id: dict[str, list[Region]] = {str(image["id"]): [] for image in data["images"]}
    if len(by_id) < len(data["images"]):
        raise ValueError("two images have one id")
    boxes_only = True
    for entry in data["annotations"]:
        category = str(entry.get("category_id"))
        region = _coco_region(entry, class_names.get(category, category))
        by_id[str(entry["image_id"])].append(region)
        if region.polygons:
            boxes_only = False
    by_name: dict[tuple[str, tuple[int, int] | None], list[Region]] = defaultdict(list)
    for image in data["images"]:
        size = _size(image.get("height"), image.get("width"))
        by_name[image["file_name"], size] += by_id[str(image["id"])]
    for (name, size), regions in by_name.items():
        yield Annotation(file, tuple(regions), name, size, boxes_only=boxes_only)


def _coco_region(entry: Any, name: str) -> Region:
    outline = entry.get("segmentation")
    if outline and isinstance(outline, list):
        parts = outline if isinstance(outline[0], list) else [outline]
        polygons = tuple(_paired(part) for part in parts if len(part) > 4)
        if polygons:
            return Region(name, polygons)
    if not entry.get("bbox"):
        return Region(name)
    corner, sides = _paired(entry["bbox"])
    return Region(name, box=(*corner, *sides), run_length=bool(outline) and isinstance(outline, dict))


def is_yolo(text: str) -> bool:
    return not text.strip() or _YOLO_LINE.match(text) is not None


def parse_yolo(file: str, text: str, class_names: Sequence[str]) -> Annotation:
    regions = [_yolo_region(line.split(), class_names) for line in text.splitlines() if line.strip()]
    return Annotation(file, tuple(regions), relative=True)


def _yolo_region(cells: list[str], class_names: Sequence[str]) -> Region:
    number = int(float(cells[0]))
    corners = _paired(cells[1:])
    if len(corners) < 2 or max(map(max, corners)) > _MOST_RELATIVE:
        raise ValueError("not in fractions of the frame")
    name = class_names[number].strip() if number < len(class_names) else str(number)
    if len(corners) > 2:
        return Region(name, (corners,))
    (x, y), (width, height) = corners
    return Region(name, box=(x - width / 2, y - height / 2, width, height))


def _paired(numbers: Sequence[Any]) -> tuple[Point, ...]:
    """The points of a flat list: x, y, x, y and so on."""
    return _points(list(zip(numbers[::2], numbers[1::2], strict=True)))


def _points(pairs: Sequence[Any]) -> tuple[Point, ...]:
    return tuple((coordinate(x), coordinate(y)) for x, y in pairs)


def _bounds(points: Sequence[Point]) -> Box:
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def _size(height: Any, width: Any) -> tuple[int, int] | None:
    return (int(height), int(width)) if height and width else None
