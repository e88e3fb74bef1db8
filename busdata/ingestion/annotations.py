"""A frame's lesions, from its mask files or from the shapes that its dataset draws."""

from collections.abc import Mapping, Sequence
from functools import reduce

import cv2
import numpy as np

from busdata.ingestion.jobs import Facts, Scan
from busdata.ingestion.scan import mask_facts
from busdata.media.masks import unpack_mask
from busdata.sources.record import Box, Shapes
from busdata.store.cache import Cache, mask_key
from busdata.store.digests import value_digest
from busdata.wording import counted

SUBPIXEL_BITS = 4


class Unusable(Exception):
    """An annotation that cannot be used: the check that it fails, and why."""

    def __init__(self, check: str, cause: str) -> None:
        self.check, self.cause = check, cause


def from_masks(masks: Mapping[str, Scan], frames: Sequence[Facts], start: int, total: int, cache: Cache) -> list[Facts]:
    """The union of the `masks` for each of `frames`, which lie at `start` in a stack of `total` frames."""
    layers = []
    for name, scan in masks.items():
        if scan.misfit:
            raise Unusable("mask-size", f"{name} does not fit its image: {scan.fault}")
        if scan.fault:
            raise Unusable("unreadable-mask", f"{name} cannot be read: {scan.fault}")
        if (count := len(scan.facts["frames"])) != total:
            raise Unusable("mask-size", f"{name} has {counted(count, 'frame')} but its image has {total:,}")
        layers.append(scan.facts["frames"][start : start + len(frames)])
        for mask, frame in zip(layers[-1], frames, strict=True):
            _require_size(name, (mask["height"], mask["width"]), frame)
    return [_union(layer, cache) for layer in zip(*layers, strict=True)]


def from_shapes(shapes: Shapes, frame: Facts, name: str, cache: Cache) -> tuple[Facts, int]:
    """The facts, and how many boxes had to be mended."""
    height, width = frame["height"], frame["width"]
    if shapes.size and not shapes.relative:
        _require_size(f"The annotation of {name}", shapes.size, frame)
    scale = (width, height) if shapes.relative else (1, 1)
    if shapes.polygons is not None:
        key = f"polygons/{value_digest([shapes.polygons, scale, height, width])}"
        if (facts := cache.recall(key)) is None:
            mask = np.zeros((height, width), np.uint8)
            for polygon in shapes.polygons:
                corners = np.clip(np.reshape(polygon, (-1, 2)) * scale, -(2**20), 2**20) * 2**SUBPIXEL_BITS
                cv2.fillPoly(mask, [np.rint(corners).astype(np.int32)], (1,), shift=SUBPIXEL_BITS)
            cache.remember(key, facts := mask_facts(mask, cache))
        if shapes.polygons and not facts["lesion_pixels"]:
            raise Unusable("mask-size", f"The outlines of {name} lie outside its {width}×{height} pixels")
        return facts, 0
    given = [_corners(box, scale) for box in shapes.boxes or ()]
    mended = [_mend(box, width, height) for box in given]
    kept = sorted(box for box in mended if box[0] < box[2] and box[1] < box[3])
    if given and not kept:
        raise Unusable("mask-size", f"The boxes of {name} cover none of its {width}×{height} pixels")
    return {"supervision": "box", "boxes": kept}, sum(box not in kept for box in given)


def _corners(box: Box, scale: tuple[int, int]) -> list[int]:
    left, top, width, height = box
    return [round(at * side) for at, side in zip((left, top, left + width, top + height), scale * 2, strict=True)]


def _mend(box: list[int], width: int, height: int) -> list[int]:
    """With its corners in order and inside the frame."""
    (left, right), (top, bottom) = sorted(box[::2]), sorted(box[1::2])
    return [max(left, 0), max(top, 0), min(right, width), min(bottom, height)]


def _require_size(what: str, size: tuple[int, int], frame: Facts) -> None:
    if size != (frame["height"], frame["width"]):
        raise Unusable(
            "mask-size", f"{what} is {size[1]}×{size[0]} but its image is {frame['width']}×{frame['height']}"
        )


def _union(masks: Sequence[Facts], cache: Cache) -> Facts:
    if len(masks) == 1:
        return masks[0]
    return mask_facts(reduce(np.bitwise_or, (unpack_mask(cache[mask_key(one["mask_hash"])]) for one in masks)), cache)
