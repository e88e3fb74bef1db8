"""Find the lesions that JSON and text files outline or box, and the images to which they belong."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

from busdata.findings import Finding
from busdata.name_index import Lookup
from busdata.names import ancestors, basename, extension, fold, parent, words
from busdata.sources.folder import annotation_formats as formats
from busdata.sources.folder.annotation_formats import Annotation, Region
from busdata.sources.labels import label_of
from busdata.sources.mask_names import ImageIndex, parse_names
from busdata.sources.record import Label, Shapes
from busdata.sources.tree import Tree
from busdata.wording import counted

_NOT_LESIONS = {"background", "outline", "skin", "fat", "gland", "muscle", "nipple", "rib", "ribs", "liver", "normal"}
_NOT_LESIONS |= {"shadow", "caliper", "calipers", "text", "marker", "thyroid", "breast", "ignore"}
_MALFORMED = (OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError)


@dataclass
class Annotations:
    """What a folder's annotation files give, by image."""

    shapes: dict[str, Shapes] = field(default_factory=dict)
    labels: dict[str, Label] = field(default_factory=dict)
    unused: set[str] = field(default_factory=set)  # images with an annotation that could not be used
    findings: list[Finding] = field(default_factory=list)

    def report(self, message: str, path: str, check: str = "annotation") -> None:
        self.findings.append(Finding(check, message, path))


def read_annotations(
    tree: Tree, stills: Sequence[str], segment: str | None, labels: Mapping[str, Label]
) -> Annotations:
    """Read every annotation file in the tree. `segment` is the lesion's class, if the user has named it."""
    result = Annotations()
    by_image = defaultdict(list)
    for image, annotation in _AnnotationFiles(tree, stills, result).read():
        by_image[image].append(annotation)
    lesion_classes = _lesion_classes(chain.from_iterable(by_image.values()), segment, result)
    if not lesion_classes:
        result.unused.update(by_image)
        return result
    for image, annotations in by_image.items():
        kept = []
        for annotation in annotations:
            lesions = tuple(region for region in annotation.regions if region.name in lesion_classes)
            if lesions or annotation.complete:
                kept.append(replace(annotation, regions=lesions))
        if kept:
            _add_shapes(result, image, _best_annotation(result, image, kept), labels)
    return result


def _lesion_classes(annotations: Iterable[Annotation], segment: str | None, result: Annotations) -> set[str]:
    """The classes that count as the lesion. The choice is reported unless it is plain."""
    first_file: dict[str, str] = {}  # by class
    for annotation in annotations:
        for region in annotation.regions:
            first_file.setdefault(region.name, annotation.file)
    if segment is not None:
        lesions = {name for name in first_file if fold(name) == fold(segment)}
    else:
        lesions = set(filter(_may_be_lesion, first_file))
    others = sorted(first_file.keys() - lesions)
    user_chose = bool(segment and lesions)
    are_mixed = len(lesions) > 1 and not all(map(label_of, lesions))
    if (others and not user_chose) or are_mixed:
        left_out = f", and {', '.join(others)} left out" if others else ""
        message = f"Of the drawn classes, {', '.join(sorted(lesions)) or 'none'} counted as the lesion{left_out}."
        result.report(f"{message} Name the lesion's class with --segment.", min(first_file.values()))
    return lesions


def _may_be_lesion(class_name: str) -> bool:
    named = words(class_name)
    return not named or not _NOT_LESIONS.issuperset(named)


def _best_annotation(result: Annotations, image: str, annotations: list[Annotation]) -> Annotation:
    """Of an image's annotations, the one with the most outlines. They are never merged."""
    best = max(annotations, key=lambda annotation: (len(annotation.outlined), len(annotation.regions)))
    for other in annotations:
        if other.regions != best.regions:
            result.report(f"{best.file} and {other.file} both annotate {image}; the first is used. Remove one.", image)
            break
    return best


def _add_shapes(result: Annotations, image: str, annotation: Annotation, own_words: Mapping[str, Label]) -> None:
    """Record an image's outlines, or boxes if any lesion has only a box, and the label on which its classes agree."""
    file, regions, outlined = annotation.file, annotation.regions, annotation.outlined
    if any(region.box is None and not region.polygons for region in regions):
        result.unused.add(image)
        result.report(f"{file} marks {image} with a shape that is not read; not used. Draw a polygon.", image)
        return
    lesions = [region for region in regions if region.polygons or not _boxes_an_outline(region, outlined)]
    shapes = Shapes(relative=annotation.relative, size=annotation.size)
    if len(lesions) > len(outlined) or (annotation.boxes_only and not outlined):
        result.shapes[image] = replace(shapes, boxes=tuple(region.bounds for region in lesions))
        if outlined:
            result.report(f"{file} outlines only some lesions of {image}, so all are kept as boxes.", image)
    else:
        polygons = chain.from_iterable(region.polygons for region in outlined)
        result.shapes[image] = replace(shapes, polygons=tuple(polygons))
    labels = {label_of(region.name, own_words) for region in regions}
    label = labels.pop() if len(labels) == 1 else None
    if label:
        result.labels[image] = label


def _boxes_an_outline(region: Region, outlined: list[Region]) -> bool:
    """Whether a box holds the centre of an outline, and so is no lesion of its own."""
    left, top, width, height = region.bounds
    for other in outlined:
        x, y, other_width, other_height = other.bounds
        if 0 <= x + other_width / 2 - left <= width and 0 <= y + other_height / 2 - top <= height:
            return True
    return False


class _AnnotationFiles:
    """Reads a tree's annotation files and finds their images. What it cannot use, it notes in `result`."""

    def __init__(self, tree: Tree, stills: Sequence[str], result: Annotations) -> None:
        self._tree = tree
        self._stills = stills
        self._result = result
        self._lookups: dict[str, Lookup] = {}  # by the folder of the annotation file

    def read(self) -> Iterator[tuple[str, Annotation]]:
        """Each annotation, with its image. YOLO's come last, since empty files count only beside others."""
        yolo = []
        for name in self._tree.files:
            kind = extension(name)
            try:
                if kind == "json":
                    yield from self._read_json(name)
                elif kind == "txt":
                    text = self._tree.read(name).decode("utf-8-sig")
                    if formats.is_yolo(text):
                        yolo.append(formats.parse_yolo(name, text, self._yolo_classes(parent(name))))
                elif kind == "xml" and b"<bndbox" in self._tree.read(name):
                    self._unusable(name, "holds Pascal VOC boxes, which are not read", "Convert them to COCO or YOLO")
            except _MALFORMED:
                if kind == "json" or self._images_named_like(name):
                    self._unusable(name, "is damaged, or not in a form that is read", "Export it again")
        if any(annotation.regions for annotation in yolo):
            boxes_only = not any(annotation.outlined for annotation in yolo)
            for annotation in yolo:
                yield from self._with_image(replace(annotation, boxes_only=boxes_only))

    def _read_json(self, name: str) -> list[tuple[str, Annotation]]:
        data = json.loads(self._tree.read(name))
        if formats.is_coco(data):
            return self._read_coco(name, data)
        if formats.is_labelme(data):
            return self._with_image(formats.parse_labelme(name, data))
        if formats.is_point_list(data):
            class_name = "lesion" if self._images_beside(name) else basename(parent(name))
            return self._with_image(formats.parse_point_list(name, data, class_name))
        return []

    def _read_coco(self, name: str, data: Any) -> list[tuple[str, Annotation]]:
        listed = [(annotation, self._images_named_in(annotation)) for annotation in formats.parse_coco(name, data)]
        found, lost = [], []
        encoded = 0
        for number, (annotation, images) in enumerate(listed, 1):
            encoded += sum(region.run_length for region in annotation.regions)
            if len(images) == 1:
                found.append((images[0], annotation))
            else:
                lost.append(number)
                self._result.unused.update(images)
        if lost:
            message = f"{name} lists {counted(len(lost), 'image')} that no single file fits, such as its no. {lost[0]}."
            self._result.report(f"{message} Add the files, or write paths.", name, "missing-files")
        if encoded:
            message = f"{name} has {counted(encoded, 'run-length mask')}, of which only the box is used."
            self._result.report(f"{message} Export polygons or mask images.", name)
        return found

    def _yolo_classes(self, folder: str) -> list[str]:
        """The names of the classes, from the nearest list of them."""
        for level in (*ancestors(folder + "/"), ""):
            for name in ("classes.txt", "obj.names"):
                with suppress(OSError):
                    return self._tree.read(f"{level}/{name}".lstrip("/")).decode("utf-8-sig").splitlines()
        return []

    def _with_image(self, annotation: Annotation) -> list[tuple[str, Annotation]]:
        """Pair a file of one image with it. Its own name comes first, as a renamed pair keeps the old one inside."""
        images = self._images_named_like(annotation.file) or self._images_named_in(annotation)
        if len(images) == 1:
            return [(images[0], annotation)]
        if annotation.regions:
            self._result.unused.update(images)
            message = f"{annotation.file} holds shapes, but no single still image fits it; left out. Name it like one."
            self._result.report(message, annotation.file, "orphan")
        return []

    def _unusable(self, name: str, fault: str, fix: str) -> None:
        self._result.unused.update(self._images_named_like(name) or self._stills)
        self._result.report(f"{name} {fault}; not used. {fix}.", name)

    def _images_named_in(self, annotation: Annotation) -> list[str]:
        """The images that fit the name within the annotation, by path or else by name alone."""
        name = annotation.image.replace("\\", "/")
        if not name:
            return []
        folder = parent(annotation.file)
        if folder not in self._lookups:
            self._lookups[folder] = Lookup(self._stills_near(annotation.file))
        lookup = self._lookups[folder]
        return lookup.find(name, folder) or lookup.find(basename(name), folder)

    def _stills_near(self, file: str) -> Sequence[str]:
        """Those under the file's folder, or else under the nearest folder above it that has some."""
        for folder in ancestors(file):
            stills = [name for name in self._stills if name.startswith(folder + "/")]
            if stills:
                return stills
        return self._stills

    def _images_named_like(self, name: str) -> list[str]:
        """The images after which a file is named, also past a folder of its own such as json/ or segmentation/mass/."""
        one_level_up = f"{parent(parent(name))}/{basename(name)}".lstrip("/")
        return self._images_beside(name) or self._images_beside(one_level_up)

    def _images_beside(self, name: str) -> list[str]:
        """The images whose mask the file would be, in its folder or in the one that mirrors it."""
        (file,) = parse_names([name], set())
        return self._index.images_of(replace(file, mask_folder=parent(name)), anywhere=False)

    @cached_property
    def _index(self) -> ImageIndex:
        return ImageIndex(parse_names(self._stills, set()))
