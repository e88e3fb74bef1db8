"""Lesions that JSON and text files outline or box, and the images to which they belong."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from busdata.findings import Finding
from busdata.names import ancestors, basename, extension, fold, parent, words
from busdata.sources.folder import annotation_formats as formats
from busdata.sources.folder.annotation_formats import Drawing, Figure
from busdata.sources.labels import label_of
from busdata.sources.lookup import Lookup
from busdata.sources.mask_names import parse_names
from busdata.sources.record import Box, Label, Shapes
from busdata.sources.tree import Tree
from busdata.sources.twins import Twins
from busdata.wording import counted

_NOT_LESIONS = {"background", "outline", "skin", "fat", "gland", "muscle", "nipple", "rib", "ribs", "liver", "normal"}
_NOT_LESIONS |= {"shadow", "caliper", "calipers", "text", "marker", "thyroid", "breast", "ignore"}
_MALFORMED = (OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError)


@dataclass
class Drawn:
    shapes: dict[str, Shapes] = field(default_factory=dict)
    labels: dict[str, Label] = field(default_factory=dict)
    unused: set[str] = field(default_factory=set)  # images with an annotation that could not be used
    findings: list[Finding] = field(default_factory=list)

    def report(self, message: str, path: str) -> None:
        self.findings.append(Finding("annotation", message, path))


def read_drawings(tree: Tree, stills: Sequence[str], segment: str | None, labels: Mapping[str, Label]) -> Drawn:
    reader = _Reader(tree, stills)
    drawings = defaultdict(list)
    for image, drawing in reader.drawings():
        drawings[image].append(drawing)
    drawn = reader.drawn
    lesions = _lesion_classes([one for found in drawings.values() for one in found], segment, drawn)
    for image, found in drawings.items():
        chosen = (replace(one, figures=tuple(f for f in one.figures if f.name in lesions)) for one in found)
        if kept := [one for one in chosen if lesions and (one.figures or one.complete)]:
            _add(drawn, image, kept, labels)
        elif not lesions:
            drawn.unused.add(image)
    return drawn


def _lesion_classes(drawings: list[Drawing], segment: str | None, drawn: Drawn) -> set[str]:
    files = {figure.name: drawing.file for drawing in reversed(drawings) for figure in drawing.figures}
    if segment is not None:
        lesions = {name for name in files if fold(name) == fold(segment)}
    else:
        lesions = {name for name in files if not (words(name) and _NOT_LESIONS.issuperset(words(name)))}
    others = sorted(files.keys() - lesions)
    if (others and not (segment and lesions)) or (len(lesions) > 1 and not all(map(label_of, lesions))):
        left_out = f", and {', '.join(others)} left out" if others else ""
        message = f"Of the drawn classes, {', '.join(sorted(lesions)) or 'none'} counted as the lesion{left_out}."
        drawn.report(f"{message} Name the lesion's class with --segment.", min(files.values()))
    return lesions


def _add(drawn: Drawn, image: str, drawings: list[Drawing], own_words: Mapping[str, Label]) -> None:
    """Of several files, the one with the most outlines is used, and they are never merged."""
    best = max(drawings, key=lambda one: (sum(bool(f.polygons) for f in one.figures), len(one.figures)))
    if other := next((one for one in drawings if one.figures != best.figures), None):
        drawn.report(f"{best.file} and {other.file} both annotate {image}; the first is used. Remove one.", image)
    if any(figure.box is None and not figure.polygons for figure in best.figures):
        drawn.unused.add(image)
        drawn.report(f"{best.file} marks {image} with a shape that is not read; not used. Draw a polygon.", image)
        return
    boxed = [figure for figure in best.figures if not figure.polygons and not _frames_an_outline(figure, best)]
    polygons = tuple(polygon for figure in best.figures for polygon in figure.polygons)
    if boxed or (best.boxes_only and not polygons):
        boxes = tuple(_box(figure) for figure in best.figures if figure.polygons or figure in boxed)
        drawn.shapes[image] = Shapes(boxes=boxes, relative=best.relative, size=best.size)
        if polygons:
            drawn.report(f"{best.file} outlines only some lesions of {image}, so all are kept as boxes.", image)
    else:
        drawn.shapes[image] = Shapes(polygons=polygons, relative=best.relative, size=best.size)
    labels = {label_of(figure.name, own_words) for figure in best.figures}
    if len(labels) == 1 and (label := labels.pop()):
        drawn.labels[image] = label


def _box(figure: Figure) -> Box:
    return figure.box or formats.bounds([point for polygon in figure.polygons for point in polygon])


def _frames_an_outline(figure: Figure, drawing: Drawing) -> bool:
    left, top, width, height = _box(figure)
    outlined = (_box(other) for other in drawing.figures if other.polygons)
    return any(0 <= x + w / 2 - left <= width and 0 <= y + h / 2 - top <= height for x, y, w, h in outlined)


class _Reader:
    def __init__(self, tree: Tree, stills: Sequence[str]) -> None:
        self._tree, self._stills, self.drawn = tree, stills, Drawn()
        self._near: dict[str, Lookup] = {}

    def drawings(self) -> Iterator[tuple[str, Drawing]]:
        yolo = []
        for name in self._tree.files:
            kind = extension(name)
            try:
                if kind == "json":
                    yield from list(self._json(name, json.loads(self._tree.read(name))))
                elif kind == "txt" and (drawing := self._yolo(name)):
                    yolo.append(drawing)
                elif kind == "xml" and b"<bndbox" in self._tree.read(name):
                    self._unusable(name, "holds Pascal VOC boxes, which are not read", "Convert them to COCO or YOLO")
            except _MALFORMED:
                if kind == "json" or self._twin(name):
                    self._unusable(name, "is damaged, or not in a form that is read", "Export it again")
        if any(drawing.figures for drawing in yolo):
            boxes_only = not any(figure.polygons for drawing in yolo for figure in drawing.figures)
            for drawing in yolo:
                yield from self._beside(replace(drawing, boxes_only=boxes_only))

    def _json(self, name: str, data: Any) -> Iterator[tuple[str, Drawing]]:
        if formats.is_coco(data):
            yield from self._coco(name, data)
        elif formats.is_labelme(data):
            yield from self._beside(formats.labelme(name, data))
        elif formats.is_points(data):
            yield from self._beside(formats.points(name, data, self._class_folder(name)))

    def _coco(self, name: str, data: Any) -> Iterator[tuple[str, Drawing]]:
        drawings = list(formats.coco(name, data))
        found = [(drawing, self._named(drawing)) for drawing in drawings]
        yield from ((images[0], drawing) for drawing, images in found if len(images) == 1)
        self.drawn.unused.update(image for _, images in found if len(images) > 1 for image in images)
        if lost := [at for at, (_, images) in enumerate(found, 1) if len(images) != 1]:
            message = f"{name} lists {counted(len(lost), 'image')} that no single file fits, such as its no. {lost[0]}."
            self.drawn.findings.append(Finding("missing-files", f"{message} Add the files, or write paths.", name))
        if encoded := sum(figure.run_length for drawing in drawings for figure in drawing.figures):
            message = f"{name} has {counted(encoded, 'run-length mask')}, of which only the box is used."
            self.drawn.report(f"{message} Export polygons or mask images.", name)

    def _yolo(self, name: str) -> Drawing | None:
        text = self._tree.read(name).decode("utf-8-sig")
        return formats.yolo(name, text, self._class_names(parent(name))) if formats.is_yolo(text) else None

    def _class_names(self, folder: str) -> list[str]:
        for level in (*ancestors(folder + "/"), ""):
            for name in ("classes.txt", "obj.names"):
                with suppress(OSError):
                    return self._tree.read(f"{level}/{name}".lstrip("/")).decode("utf-8-sig").splitlines()
        return []

    def _beside(self, drawing: Drawing) -> Iterator[tuple[str, Drawing]]:
        """A renamed pair of files keeps the old name inside, so the file's own name comes first."""
        images = self._twin(drawing.file) or self._named(drawing)
        if len(images) == 1:
            yield images[0], drawing
        elif drawing.figures:
            self.drawn.unused.update(images)
            message = f"{drawing.file} holds shapes, but no single still image fits it; left out. Name it like one."
            self.drawn.findings.append(Finding("orphan", message, drawing.file))

    def _unusable(self, name: str, fault: str, fix: str) -> None:
        self.drawn.unused.update(self._twin(name) or self._stills)
        self.drawn.report(f"{name} {fault}; not used. {fix}.", name)

    def _named(self, drawing: Drawing) -> list[str]:
        """Among the images under the file's folder, or else under the nearest folder above it that has some."""
        folder = parent(drawing.file)
        if folder not in self._near:
            under = ([name for name in self._stills if name.startswith(at + "/")] for at in ancestors(drawing.file))
            self._near[folder] = Lookup(next(filter(None, under), self._stills))
        lookup, name = self._near[folder], drawing.image.replace("\\", "/")
        return (lookup.find(name, folder) or lookup.find(basename(name), folder)) if name else []

    def _twin(self, name: str) -> list[str]:
        """As for a mask, and also past a folder of its own, such as json/ or segmentation/mass/."""
        return self._like(name) or self._like(f"{parent(parent(name))}/{basename(name)}".lstrip("/"))

    def _like(self, name: str) -> list[str]:
        file = parse_names([name], set())[0]
        return self._twins.images_of(replace(file, mask_folder=parent(name)), anywhere=False)

    def _class_folder(self, name: str) -> str:
        return "lesion" if self._like(name) else basename(parent(name))

    @cached_property
    def _twins(self) -> Twins:
        return Twins(parse_names(self._stills, set()))
