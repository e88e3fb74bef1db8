"""Work out a frame's lesions from its mask files, or from the outlines or boxes that its dataset gives."""

from collections.abc import Mapping, Sequence
from functools import reduce

import cv2
import numpy as np

from busdata.ingestion.scan import PixelFacts, Scan, mask_facts
from busdata.media.masks import unpack_mask
from busdata.sources.record import Box, Point, Shapes
from busdata.store.cache import Cache, mask_key
from busdata.store.digests import value_digest
from busdata.wording import counted

SUBPIXEL_BITS = 4


class Unusable(Exception):
    """An annotation that cannot be used: the check that it fails, and why."""

    def __init__(self, check: str, cause: str) -> None:
        self.check = check
        self.cause = cause


def from_masks(
    masks: Mapping[str, Scan], frames: Sequence[PixelFacts], start: int, total: int, cache: Cache
) -> list[PixelFacts]:
    """The union of the `masks` for each of `frames`, which lie at `start` in a stack of `total` frames."""
    layers = []
    for name, scan in masks.items():
        if scan.misfit:
            raise Unusable("mask-size", f"{name} does not fit its image: {scan.fault}")
        if scan.fault:
            raise Unusable("unreadable-mask", f"{name} cannot be read: {scan.fault}")
        count = len(scan.facts["frames"])
        if count != total:
            raise Unusable("mask-size", f"{name} has {counted(count, 'frame')} but its image has {total:,}")
        layer = scan.facts["frames"][start : start + len(frames)]
        for mask, frame in zip(layer, frames, strict=True):
            _require_size(name, (mask["height"], mask["width"]), frame)
        layers.append(layer)
    return [_union(of_one_frame, cache) for of_one_frame in zip(*layers, strict=True)]


def from_shapes(shapes: Shapes, frame: PixelFacts, name: str, cache: Cache) -> tuple[PixelFacts, int]:
    """The lesions that outlines or boxes mark on a frame, and how many boxes had to be mended."""
    height, width = frame["height"], frame["width"]
    if shapes.size and not shapes.relative:
        _require_size(f"The annotation of {name}", shapes.size, frame)
    scale = (width, height) if shapes.relative else (1, 1)
    if shapes.polygons is not None:
        facts = _fill_polygons(shapes.polygons, scale, height, width, cache)
        if shapes.polygons and not facts["lesion_pixels"]:
            raise Unusable("mask-size", f"The outlines of {name} lie outside its {width}×{height} pixels")
        return facts, 0
    given = [_corners(box, scale) for box in shapes.boxes or ()]
    kept = []
    for box in given:
        left, top, right, bottom = _mend(box, width, height)
        if left < right and top < bottom:
            kept.append([left, top, right, bottom])
    if given and not kept:
        raise Unusable("mask-size", f"The boxes of {name} cover none of its {width}×{height} pixels")
    mended = sum(box not in kept for box in given)
    return {"supervision": "box", "boxes": sorted(kept)}, mended


def _fill_polygons(
    polygons: Sequence[Sequence[Point]], scale: tuple[int, int], height: int, width: int, cache: Cache
) -> PixelFacts:
    """Draw the polygons as one mask, unless the cache has it."""
    key = f"polygons/{value_digest([polygons, scale, height, width])}"
    facts: PixelFacts | None = cache.recall(key)
    if facts is None:
        mask = np.zeros((height, width), np.uint8)
        for polygon in polygons:
            corners = np.clip(np.reshape(polygon, (-1, 2)) * scale, -(2**20), 2**20)
            fixed_point = np.rint(corners * 2**SUBPIXEL_BITS).astype(np.int32)
            cv2.fillPoly(mask, [fixed_point], (1,), shift=SUBPIXEL_BITS)
        facts = mask_facts(mask, cache)
        cache.remember(key, facts)
    return facts


def _corners(box: Box, scale: tuple[int, int]) -> list[int]:
    """The box as left, top, right and bottom, in whole pixels."""
    left, top, width, height = box
    across, down = scale
    return [round(left * across), round(top * down), round((left + width) * across), round((top + height) * down)]


def _mend(box: list[int], width: int, height: int) -> list[int]:
    """The box with its corners in order and inside the frame."""
    left, right = sorted(box[::2])
    top, bottom = sorted(box[1::2])
    return [max(left, 0), max(top, 0), min(right, width), min(bottom, height)]


def _require_size(what: str, size: tuple[int, int], frame: PixelFacts) -> None:
    if size != (frame["height"], frame["width"]):
        raise Unusable(
            "mask-size", f"{what} is {size[1]}×{size[0]} but its image is {frame['width']}×{frame['height']}"
        )


def _union(masks: Sequence[PixelFacts], cache: Cache) -> PixelFacts:
    if len(masks) == 1:
        return masks[0]
    pixels = (unpack_mask(cache[mask_key(mask["mask_hash"])]) for mask in masks)
    return mask_facts(reduce(np.bitwise_or, pixels), cache)
