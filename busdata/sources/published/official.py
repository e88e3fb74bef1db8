"""The publishers' own splits."""

from collections.abc import Sequence
from typing import Literal

from busdata.sources.published.download import Document, Download
from busdata.sources.published.naming import File
from busdata.sources.record import Placement

Part = Literal["train", "val", "test"]

SCHEME = "release"  # the name of a dataset's one fixed split
PARTS: dict[str, Part] = {
    **dict.fromkeys(("train", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    "test": "test",
}


def in_part(name: str) -> tuple[Placement, ...]:
    """The place in the fixed split that a folder or file of this name stands for, if any."""
    part = PARTS.get(name.lower())
    return (Placement(SCHEME, 0, part),) if part else ()


def parts_by_index(download: Download, document: Document, images: Sequence[File]) -> dict[str, Part]:
    """Read {"train": [...], "val": [...]}, indexes into the sorted names, as the part of each image's name.

    Positions shift when files are missing. The names count from 0000, so they are then taken for the indexes.
    """
    lists, parts = download.json(document), dict[int, Part]()
    for part in (PARTS["train"], PARTS["val"]):
        indexes = lists.get(part) if isinstance(lists, dict) else None
        if not isinstance(indexes, list) or not all(isinstance(index, int) for index in indexes):
            raise download.damaged(document, f"has no list of indexes under '{part}'")
        if twice := parts.keys() & indexes:
            raise download.damaged(document, f"puts image {min(twice)} in both parts")
        parts |= dict.fromkeys(indexes, part)
    ordered = sorted(images, key=lambda image: image.name)
    positions = range(len(ordered)) if len(ordered) == len(parts) else (int(image.key) for image in ordered)
    return {image.name: parts[at] for image, at in zip(ordered, positions, strict=True) if at in parts}
