"""Everything that is taken from a file's pixels, in one pass."""

from collections.abc import Sequence
from functools import reduce

import cv2
import numpy as np

from busdata.arrays import Grey, Mask
from busdata.duplicates.field import scan_field
from busdata.duplicates.fingerprint import fingerprint
from busdata.duplicates.phash import phash
from busdata.ingestion.files import Entries, Facts
from busdata.media.lesions import boxes, pack_mask, unpack_mask
from busdata.media.pictures import read_frame, read_mask
from busdata.media.resize import resize, size_for
from busdata.store.cache import Cache
from busdata.store.digests import digest

PREVIEW_SIDE, PREVIEW_QUALITY = 288, 75


def scan_image(data: bytes, entries: Entries) -> Facts:
    return _scan_frame(read_frame(data), entries)


def scan_mask(data: bytes, entries: Entries) -> Facts:
    return _scan_lesions(read_mask(data), entries)


def unite(masks: Sequence[Facts], cache: Cache) -> Facts:
    """The facts of the union of masks of one size."""
    if len(masks) == 1:
        return masks[0]
    return _scan_lesions(
        reduce(np.bitwise_or, (unpack_mask(cache[f"mask/{one['mask_hash']}"]) for one in masks)), cache
    )


def _scan_frame(frame: Grey, entries: Entries) -> Facts:
    height, width = frame.shape
    pixel_hash = digest(f"{height}x{width}".encode(), np.ascontiguousarray(frame).data)
    small = frame if frame.size <= PREVIEW_SIDE**2 else resize(frame, size_for(frame.shape, PREVIEW_SIDE))
    field = scan_field(small)
    if field is not None:
        entries[f"fingerprint/{pixel_hash}"] = fingerprint(frame, field).pack()
    entries[f"preview/{pixel_hash}"] = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, PREVIEW_QUALITY])[
        1
    ].tobytes()
    return {"height": height, "width": width, "pixel_hash": pixel_hash, "phash": phash(frame), "blank": field is None}


def _scan_lesions(mask: Mask, entries: Entries | Cache) -> Facts:
    packed = pack_mask(mask)
    mask_hash = digest(packed)
    entries[f"mask/{mask_hash}"] = packed
    facts = {"height": mask.shape[0], "width": mask.shape[1], "mask_hash": mask_hash}
    return facts | {"lesion_pixels": cv2.countNonZero(mask), "boxes": boxes(mask)}
