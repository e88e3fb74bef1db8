"""VideoBUS's annotations: COCO-video JSON files, released in several sets that must not be mixed."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from busdata.findings import Finding
from busdata.names import stem, words
from busdata.sources.published.download import Document, Download
from busdata.sources.published.official import PARTS, in_part
from busdata.sources.record import Box, Placement, coordinate
from busdata.sources.table import as_path

_KEYS = (b'"videos"', b'"images"', b'"annotations"')
_REDRAWN = {"trainval", "test"}


@dataclass
class Frame:
    size: tuple[int, int]
    official: tuple[Placement, ...]
    boxes: list[Box] = field(default_factory=list)
    categories: set[int] = field(default_factory=set)


def annotation_sets(download: Download) -> list[list[Document]]:
    """The set to use comes first: that of the file that the user named, or else the one first released."""
    named = download.options.table
    given = Document.at(named) if named and named.suffix.lower() == ".json" else None
    documents = download.documents(r".*\.json")
    if given:
        documents += [Document.at(path) for path in sorted(given.path.parent.glob("*.json")) if path != given.path]
    sets = defaultdict(list)
    for document in {one.path: one for one in [*documents, *([given] if given else [])]}.values():
        if document == given or _is_annotations(download, document):
            sets[_set_of(document)].append(document)
    return [sets[key] for key in sorted(sets, key=lambda key: (given not in sets[key], key))]


def _is_annotations(download: Download, document: Document) -> bool:
    """A file that is named like a part and is cut short must not pass for something else."""
    text = download.read(document)
    if all(key in text for key in _KEYS):
        return True
    if _part(document):
        download.json(document)
    return False


def _part(document: Document) -> str:
    return next((word for word in words(stem(document.name)) if word in PARTS), "")


def _set_of(document: Document) -> tuple[bool, bool, str, str]:
    rest = "".join(word for word in words(stem(document.name)) if word not in PARTS).replace("15frames", "")
    return rest != "imagenetvid", _part(document) in _REDRAWN, rest, str(document.path.parent)


def unused(sets: list[list[Document]]) -> Iterator[Finding]:
    used, *others = [" and ".join(document.name for document in one) for one in sets] or [""]
    for names in others:
        message = f"Boxes and parts are taken from {used}, not from {names}. To change that, name one with --table."
        yield Finding("annotation", message)


def read_frames(download: Download, documents: list[Document]) -> dict[str, Frame]:
    """By `class/video/number`. Ids repeat between files, so each file is resolved alone."""
    frames: dict[str, Frame] = {}
    for document in documents:
        try:
            listed = _frames(download.json(document), in_part(_part(document)))
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            raise download.damaged(document, f"is not COCO-video JSON ({type(error).__name__}: {error})") from error
        for key, frame in listed.items():
            first = frames.setdefault(key, frame)
            first.official = tuple(dict.fromkeys(first.official + frame.official))
    return frames


def _frame_key(path: str) -> str:
    return "/".join(as_path(path).lower().rsplit(".", 1)[0].split("/")[-3:])


def _frames(content: Any, official: tuple[Placement, ...]) -> dict[str, Frame]:
    frames: dict[str, Frame] = {}
    by_id: dict[int, Frame] = {}
    for image in content["images"]:
        frame = frames.setdefault(_frame_key(image["file_name"]), Frame((image["height"], image["width"]), official))
        if by_id.setdefault(image["id"], frame) is not frame:
            raise ValueError(f"two frames have the id {image['id']}")
    for annotation in content["annotations"]:
        left, top, width, height = map(coordinate, annotation["bbox"])
        frame = by_id[annotation["image_id"]]
        frame.boxes.append((left, top, width, height))
        frame.categories.add(annotation["category_id"])
    return frames
