"""Everything that is taken from a file's pixels, in one pass."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import cv2
import imagehash
import numpy as np
from PIL import Image

from busdata.arrays import Grey, Mask
from busdata.duplicates.field import scan_field
from busdata.duplicates.fingerprint import fingerprint
from busdata.ingestion.files import File
from busdata.media.lesions import boxes, pack_mask, unpack_mask
from busdata.media.pictures import read_frame, read_mask
from busdata.media.resize import resize, size_for
from busdata.store.cache import Cache
from busdata.store.digests import digest

Facts = dict[str, Any]  # columns of the samples table

PREVIEW_SIDE, PREVIEW_QUALITY = 300, 75


def scan_image(file: File) -> Facts:
    """Raises Unreadable."""
    key = f"image/{file.hash}"
    if (facts := file.cache.recall(key)) is None:
        facts = _scan_frame(read_frame(file.data), file.cache)
        file.cache.remember(key, facts)
    return dict(facts)


def scan_mask(file: File) -> Facts:
    """Raises Unreadable."""
    key = f"lesions/{file.hash}"
    if (facts := file.cache.recall(key)) is None:
        facts = _scan_lesions(read_mask(file.data), file.cache)
        file.cache.remember(key, facts)
    return dict(facts)


def unite(masks: Sequence[Facts], cache: Cache) -> Facts:
    """The facts of the union of masks of one size."""
    if len(masks) == 1:
        return masks[0]
    return _scan_lesions(
        reduce(np.bitwise_or, (unpack_mask(cache[f"mask/{one['mask_hash']}"]) for one in masks)), cache
    )


def _scan_frame(frame: Grey, cache: Cache) -> Facts:
    height, width = frame.shape
    pixel_hash = digest(f"{height}x{width}".encode(), np.ascontiguousarray(frame).data)
    field = scan_field(frame)
    if field is not None:
        cache[f"fingerprint/{pixel_hash}"] = fingerprint(frame, field).pack()
    cache[f"preview/{pixel_hash}"] = _preview(frame)
    phash = str(imagehash.phash(Image.fromarray(frame)))
    return {"height": height, "width": width, "pixel_hash": pixel_hash, "phash": phash, "blank": field is None}


def _scan_lesions(mask: Mask, cache: Cache) -> Facts:
    packed = pack_mask(mask)
    mask_hash = digest(packed)
    cache[f"mask/{mask_hash}"] = packed
    facts = {"height": mask.shape[0], "width": mask.shape[1], "mask_hash": mask_hash}
    return facts | {"lesion_pixels": cv2.countNonZero(mask), "boxes": boxes(mask)}


def _preview(frame: Grey) -> bytes:
    small = frame if frame.size <= PREVIEW_SIDE**2 else resize(frame, size_for(frame.shape, PREVIEW_SIDE))
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, PREVIEW_QUALITY])[1].tobytes()
