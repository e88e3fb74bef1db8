"""Everything that is taken from a file's pixels, in one pass."""

import cv2
import numpy as np

from busdata.arrays import Grey, Mask
from busdata.duplicates.field import is_two_tone, scan_field
from busdata.duplicates.fingerprint import fingerprint
from busdata.duplicates.phash import phash
from busdata.ingestion.jobs import Entries, Facts
from busdata.kinds import Files
from busdata.media.formats import open_frames, open_masks
from busdata.media.masks import boxes, pack_mask
from busdata.media.pixels import Unreadable, resize, size_for
from busdata.store.cache import Cache, fingerprint_key, mask_key, preview_key
from busdata.store.digests import digest, frame_digest

PREVIEW_SIDE, PREVIEW_QUALITY = 288, 75


def scan_image(files: Files, name: str, entries: Entries, axes: str | None) -> Facts:
    clip = open_frames(files, name, axes)
    frames, drawn = [], []
    for frame in clip.frames:
        frames.append(_frame_facts(frame, entries))
        if not frames[-1]["blank"]:
            drawn.append(is_two_tone(frame))
    if not frames:
        raise Unreadable("it holds no frames")
    return {"frames": frames, "spacing": list(clip.spacing), "mask_like": bool(drawn) and all(drawn)}


def scan_mask(
    files: Files, name: str, entries: Entries, images: tuple[str, ...], axes: str | None, segment: str | None
) -> Facts:
    return {"frames": [mask_facts(mask, entries) for mask in open_masks(files, name, images, axes, segment)]}


def mask_facts(mask: Mask, entries: Entries | Cache) -> Facts:
    packed, pixels = pack_mask(mask), cv2.countNonZero(mask)
    mask_hash = digest(packed)
    entries[mask_key(mask_hash)] = packed
    facts = {"height": mask.shape[0], "width": mask.shape[1], "supervision": "mask", "mask_hash": mask_hash}
    return facts | {"lesion_pixels": pixels, "boxes": boxes(mask) if pixels else []}


def _frame_facts(frame: Grey, entries: Entries) -> Facts:
    frame = np.ascontiguousarray(frame)
    height, width = frame.shape
    pixel_hash = frame_digest(frame)
    small = frame if frame.size <= PREVIEW_SIDE**2 else resize(frame, size_for(frame.shape, PREVIEW_SIDE))
    field = scan_field(small)
    if field is not None:
        entries[fingerprint_key(pixel_hash)] = fingerprint(frame, field).pack()
    _, preview = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, PREVIEW_QUALITY])
    entries[preview_key(pixel_hash)] = preview.tobytes()
    return {"height": height, "width": width, "pixel_hash": pixel_hash, "phash": phash(frame), "blank": field is None}
