"""Tell which of two aligned copies was drawn over, as with calipers or lettering, or had its greys inverted."""

from typing import Any

import cv2
import numpy as np
import pandas as pd

from busdata.arrays import Affine, Floats, Grey
from busdata.duplicates.copies import between_previews
from busdata.duplicates.fingerprint import scaling
from busdata.duplicates.pictures import Pictures
from busdata.duplicates.verify import warp
from busdata.media.pixels import resize
from busdata.parallel import each

STROKE = np.ones((7, 7), np.uint8)  # wider than any stroke in a preview
MARGIN = np.ones((15, 15), np.uint8)  # a crop's edge cuts bright bands into what look like strokes
LEEWAY = np.ones((5, 5), np.uint8)  # the error of an alignment
SHARPER = 1.5  # a stroke that both copies have may be this much brighter in one
RISE = 30  # grey levels by which a stroke outshines even that
LEAST_MARKS = 20  # pixels; of 104 real pairs with the same overlays 103 differ by 10 or fewer, and a caption by 470


def marked_frames(samples: pd.DataFrame, pairs: pd.DataFrame, pictures: Pictures) -> set[str]:
    """The pixel hashes of the frames that show bright strokes where a copy has none, or are a copy's negative."""
    frames = samples.set_index("sample_id")[["pixel_hash", "width", "height"]]
    copies = pairs[pairs["kind"].isin(["copy"]) & pairs["transform"].notna()]
    a_frames = frames.loc[copies["a"]].to_numpy().tolist()
    b_frames = frames.loc[copies["b"]].to_numpy().tolist()
    aligned = list(zip(a_frames, b_frames, copies["transform"], strict=True))

    def marked(pair: tuple[list[Any], list[Any], Floats]) -> str | None:
        (a, *a_size), (b, *b_size), transform = pair
        a_preview, b_preview = pictures.preview(a), pictures.preview(b)
        between_frames = np.vstack([transform.reshape(2, 3), [0, 0, 1]])
        a_to_b = between_previews(between_frames, a_preview, a_size, b_preview, b_size)
        if _are_negatives(a_preview, b_preview, a_to_b):
            return str(a if a_preview.mean() > b_preview.mean() else b)  # a scan is mostly dark
        extra = _extra_strokes(a_preview, b_preview, a_to_b)
        if abs(extra) < LEAST_MARKS:
            return None
        return str(a if extra > 0 else b)

    return {frame for frame in each(marked, aligned, "Looking for overlays", batch=32) if frame}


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
