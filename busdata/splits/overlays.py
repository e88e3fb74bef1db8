"""Telling which of two copies has calipers or lettering drawn over it."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import pandas as pd

from busdata.arrays import Affine, Floats, Grey
from busdata.duplicates.fingerprint import scaling
from busdata.duplicates.groups import REDUNDANT_KINDS
from busdata.duplicates.verify import warp
from busdata.media.pixels import resize
from busdata.parallel import each

STROKE = np.ones((7, 7), np.uint8)  # wider than any stroke in a preview
MARGIN = np.ones((15, 15), np.uint8)  # a crop's edge cuts bright bands into what look like strokes
LEEWAY = np.ones((5, 5), np.uint8)  # the error of an alignment
SHARPER = 1.5  # a stroke that both copies have may be this much brighter in one
RISE = 30  # grey levels by which a stroke outshines even that
LEAST_MARKS = 20  # pixels; of 104 real pairs with the same overlays 103 differ by 10 or fewer, and a caption by 470


def overlaid(samples: pd.DataFrame, pairs: pd.DataFrame, preview: Callable[[str], Grey]) -> set[str]:
    """The pixel hashes of the frames that show bright strokes where one of their copies has none."""
    frames = samples.set_index("sample_id")[["pixel_hash", "width", "height"]]
    copies = pairs[pairs["kind"].isin(REDUNDANT_KINDS) & pairs["transform"].notna()]
    ends = zip(*(frames.loc[copies[end]].to_numpy().tolist() for end in "ab"), copies["transform"], strict=True)

    def marked(pair: tuple[list[Any], list[Any], Floats]) -> str | None:
        (a, *a_size), (b, *b_size), transform = pair
        first, second = preview(a), preview(b)
        a_to_b = np.vstack([transform.reshape(2, 3), [0, 0, 1]])
        from_first, to_second = scaling(first.shape[::-1], tuple(a_size)), scaling(tuple(b_size), second.shape[::-1])
        lead = _lead(first, second, to_second @ a_to_b @ from_first)
        return None if abs(lead) < LEAST_MARKS else a if lead > 0 else b

    different = [pair for pair in ends if pair[0][0] != pair[1][0]]
    return {frame for frame in each(marked, different, "Looking for overlays", batch=32) if frame}


def _lead(a: Grey, b: Grey, a_to_b: Affine) -> int:
    """How many more pixels of strokes `a` has than `b`, over what both show and at the coarser one's scale."""
    zoom = np.sqrt(abs(np.linalg.det(a_to_b)))
    if zoom < 0.999:
        return -_lead(b, a, np.linalg.inv(a_to_b))
    size = round(b.shape[1] / zoom), round(b.shape[0] / zoom)
    to_small = scaling(b.shape[::-1], size) @ a_to_b
    shown = warp(np.ones(size[::-1], np.uint8), to_small, a.shape, nearest=True)
    seen = cv2.erode(shown, MARGIN, borderValue=(0,)) > 0
    first, second = (cv2.morphologyEx(one, cv2.MORPH_TOPHAT, STROKE) for one in (a, resize(b, size)))
    aligned = first, warp(second, to_small, a.shape, nearest=True)
    first, second = (cv2.GaussianBlur(one, (3, 3), 0.7) for one in aligned)
    return _outshining(first, second, seen) - _outshining(second, first, seen)


def _outshining(strokes: Grey, others: Grey, seen: Grey) -> int:
    return int(np.count_nonzero(seen & (strokes - SHARPER * cv2.dilate(others, LEEWAY) > RISE)))
