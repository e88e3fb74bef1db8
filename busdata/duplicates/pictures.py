"""What the cache holds of a frame, as those who choose among copies need it."""

from typing import NamedTuple

import cv2
import numpy as np

from busdata.arrays import Affine, Floats, Grey
from busdata.duplicates.field import outline
from busdata.duplicates.fingerprint import Fingerprint
from busdata.duplicates.pairs import cached_dice
from busdata.store.cache import Cache, fingerprint_key, preview_key


class Tissue(NamedTuple):
    """Where a frame has tissue, in its pixels."""

    outline: Floats  # the convex polygon around it, as (x, y) rows; empty without tissue
    area: float  # without its holes


class Pictures:
    """Frames by their pixel hashes, and masks by theirs."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    def tissue(self, pixel_hash: str) -> Tissue:
        fingerprint = Fingerprint.unpack(self._cache[fingerprint_key(pixel_hash)])
        covered = cv2.countNonZero(fingerprint.tissue)
        if not covered:
            return Tissue(np.empty((0, 2), np.float32), 0)
        to_frame = fingerprint.to_frame
        polygon = cv2.transform(outline(fingerprint.tissue).astype(np.float32), to_frame[:2])
        return Tissue(polygon.reshape(-1, 2), covered * to_frame[0, 0] * to_frame[1, 1])

    def preview(self, pixel_hash: str, halved: bool = False) -> Grey:
        mode = cv2.IMREAD_REDUCED_GRAYSCALE_2 if halved else cv2.IMREAD_GRAYSCALE
        return np.asarray(cv2.imdecode(np.frombuffer(self._cache[preview_key(pixel_hash)], np.uint8), mode))

    def dice(self, a: str, b: str, a_to_b: Affine) -> float | None:
        """Of two masks, over what both frames show; None if neither has a lesion there."""
        return cached_dice(a, b, a_to_b, self._cache)
