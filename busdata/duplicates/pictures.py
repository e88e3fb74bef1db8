"""What the cache holds of a frame, as those who choose among copies need it."""

import cv2
import numpy as np

from busdata.arrays import Affine, Floats, Grey
from busdata.duplicates.field import outline
from busdata.duplicates.fingerprint import Fingerprint
from busdata.duplicates.pairs import cached_dice
from busdata.store.cache import Cache, fingerprint_key, preview_key


class Pictures:
    """Frames by their pixel hashes, and masks by theirs."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    def outline(self, pixel_hash: str) -> Floats:
        """The convex polygon around a frame's tissue, as (x, y) rows in its pixels. It is empty without tissue."""
        fingerprint = Fingerprint.unpack(self._cache[fingerprint_key(pixel_hash)])
        if not fingerprint.tissue.any():
            return np.empty((0, 2), np.float32)
        hull = outline(fingerprint.tissue).astype(np.float32)
        return np.asarray(cv2.transform(hull, fingerprint.to_frame[:2]).reshape(-1, 2))

    def preview(self, pixel_hash: str, halved: bool = False) -> Grey:
        mode = cv2.IMREAD_REDUCED_GRAYSCALE_2 if halved else cv2.IMREAD_GRAYSCALE
        return np.asarray(cv2.imdecode(np.frombuffer(self._cache[preview_key(pixel_hash)], np.uint8), mode))

    def dice(self, a: str, b: str, a_to_b: Affine) -> float | None:
        """Of two masks, over what both frames show; None if neither has a lesion there."""
        return cached_dice(a, b, a_to_b, self._cache)
