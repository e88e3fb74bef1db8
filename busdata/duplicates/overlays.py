"""Tell which of two aligned copies was drawn over, as with calipers or lettering, or had its greys inverted."""

from collections.abc import Collection

import cv2
import numpy as np

from busdata.arrays import Affine, Grey
from busdata.duplicates.align import warp
from busdata.duplicates.copies import Copies
from busdata.duplicates.fingerprint import scaling
from busdata.media.pixels import resize

STROKE = np.ones((7, 7), np.uint8)  # wider than any stroke in a preview
MARGIN = np.ones((15, 15), np.uint8)  # a crop's edge cuts bright bands into what look like strokes
LEEWAY = np.ones((5, 5), np.uint8)  # the error of an alignment
SHARPER = 1.5  # a stroke that both copies have may be this much brighter in one
RISE = 30  # grey levels by which a stroke outshines even that
LEAST_MARKS = 20  # pixels; of 104 real pairs with the same overlays 103 differ by 10 or fewer, and a caption by 470


class Overlays:
    """Judges frames against their direct copies, each two once and only when asked."""

    def __init__(self, copies: Copies) -> None:
        self._copies = copies
        self._marked_of_two: dict[tuple[int, int], int | None] = {}

    def unmarked_share(self, frames: Collection[int]) -> float:
        """The share of these frames that neither show bright strokes where a copy has none, nor are its negative."""
        return 1 - sum(map(self._is_marked, frames)) / len(frames)

    def _is_marked(self, frame: int) -> bool:
        for other, to_frame in self._copies.partners(frame):
            two = min(frame, other), max(frame, other)
            if two not in self._marked_of_two:
                self._marked_of_two[two] = self._which_is_marked(other, frame, to_frame)
            if self._marked_of_two[two] == frame:
                return True
        return False

    def _which_is_marked(self, a: int, b: int, between_frames: Affine) -> int | None:
        a_preview, b_preview, a_to_b = self._copies.previews(a, b, between_frames)
        if _are_negatives(a_preview, b_preview, a_to_b):
            return a if a_preview.mean() > b_preview.mean() else b  # a scan is mostly dark
        extra = _extra_strokes(a_preview, b_preview, a_to_b)
        if abs(extra) < LEAST_MARKS:
            return None
        return a if extra > 0 else b


def _are_negatives(a: Grey, b: Grey, a_to_b: Affine) -> bool:
    """Whether one picture mostly darkens downwards where the other brightens."""
    b_on_a = warp(b, a_to_b, a.shape)
    a_rises, b_rises = (np.sign(np.diff(picture[::4, ::4].astype(np.int16), axis=0)) for picture in (a, b_on_a))
    return bool((a_rises * b_rises).sum() < 0)


def _extra_strokes(a: Grey, b: Grey, a_to_b: Affine) -> int:
    """How many more pixels of strokes `a` has than `b`, over what both show and at the coarser one's scale."""
    zoom = np.sqrt(abs(np.linalg.det(a_to_b)))
    if zoom < 0.999:
        return -_extra_strokes(b, a, np.linalg.inv(a_to_b))
    size = round(b.shape[1] / zoom), round(b.shape[0] / zoom)
    a_to_small_b = scaling(b.shape[::-1], size) @ a_to_b
    shown_by_b = warp(np.ones(size[::-1], np.uint8), a_to_small_b, a.shape, nearest=True)
    in_both = cv2.erode(shown_by_b, MARGIN, borderValue=(0,)) > 0

    a_strokes = cv2.morphologyEx(a, cv2.MORPH_TOPHAT, STROKE)
    b_strokes = cv2.morphologyEx(resize(b, size), cv2.MORPH_TOPHAT, STROKE)
    b_strokes = warp(b_strokes, a_to_small_b, a.shape, nearest=True)
    a_strokes = cv2.GaussianBlur(a_strokes, (3, 3), 0.7)
    b_strokes = cv2.GaussianBlur(b_strokes, (3, 3), 0.7)
    return _brighter_pixels(a_strokes, b_strokes, in_both) - _brighter_pixels(b_strokes, a_strokes, in_both)


def _brighter_pixels(strokes: Grey, others: Grey, inside: Grey) -> int:
    """Count the pixels of `strokes` that nothing nearby in `others` accounts for."""
    where = inside.view(np.uint8)
    stronger = cv2.mean(strokes, where)[0] / (cv2.mean(others, where)[0] + 1e-6)  # as beside a dim or blurred copy
    allowed = SHARPER * max(stronger, 1) * cv2.dilate(others, LEEWAY)
    return int(np.count_nonzero(inside & (strokes - allowed > RISE)))
