"""Compare two aligned previews where no pair has: beyond the source's edges, beside the frames between, or all over."""

from collections.abc import Iterable

import cv2
import numpy as np

from busdata.arrays import Affine, Floats, Grey, Mask
from busdata.duplicates.align import warp

# A turned or shifted copy is often filled by mirroring, smearing or tiling its source.
BORDERS = (cv2.BORDER_REFLECT, cv2.BORDER_REPLICATE, cv2.BORDER_WRAP)
SEAM = np.ones((5, 5), np.uint8)  # next to what is proven, anything looks right
FEWEST_PIXELS = 100
# Of 172 real scans that were turned and filled, 98% agree by 0.6. Beyond 688 upright crops, the real tissue of their
# sources agrees by under 0.6 in 99%, and by 0.71 at most: so more is asked where the source could be such a crop.
AGREEMENT, AGREEMENT_BEYOND_A_CROP = 0.6, 0.8
PATCH, FAINTEST, UNRELATED = (9, 9), 1, 0.35  # a square of pixels; the greys of its detail; a stranger's correlation
LEAST_TURN = 0.03  # as the tangent of its angle to the nearest axis


def is_filled_from(copy: Grey, source: Grey, to_source: Affine) -> bool:
    """Whether what `copy` shows beyond the edges of `source` was made from the source's own pixels."""
    lesser, greater = sorted(np.abs(to_source[:2, 0]))
    needed = AGREEMENT if lesser > LEAST_TURN * greater else AGREEMENT_BEYOND_A_CROP
    within = _laid_over(copy, np.ones_like(source), to_source, cv2.BORDER_CONSTANT)
    beyond = cv2.dilate(within, SEAM) == 0
    continued = (_laid_over(copy, source, to_source, border) for border in BORDERS)
    return _agrees(copy, continued, beyond, needed)


def repeats(copy: Grey, source: Grey, to_source: Affine, shared: Floats, proven: Floats) -> bool:
    """Whether `copy` repeats `source` in the polygon `shared`, outside the polygon `proven`. Both are in its pixels."""
    remainder = cv2.erode(_painted(shared, copy), SEAM) > _painted(proven, copy)
    return _agrees(copy, [_laid_over(copy, source, to_source, cv2.BORDER_REPLICATE)], remainder, AGREEMENT)


def lacking_share(copy: Grey, source: Grey, to_source: Affine) -> float:
    """The share of the detail of `copy`, within the edges of `source`, that the source does not have."""
    within = cv2.erode(_laid_over(copy, np.ones_like(source), to_source, cv2.BORDER_CONSTANT), SEAM) > 0
    ours, theirs = _unshaded(copy), _unshaded(_laid_over(copy, source, to_source, cv2.BORDER_REPLICATE))
    common, own, other = (cv2.blur(one, PATCH) for one in (ours * theirs, ours * ours, theirs * theirs))
    detailed = within & (own > FAINTEST**2)
    lacking = detailed & (np.abs(common) <= UNRELATED * np.sqrt(np.abs(own * other)) + 1e-3)
    solid = cv2.morphologyEx(lacking.view(np.uint8), cv2.MORPH_OPEN, SEAM)  # specks of it are noise
    return cv2.countNonZero(solid) / max(int(np.count_nonzero(detailed)), 1)


def _laid_over(copy: Grey, source: Grey, to_source: Affine, border: int) -> Grey:
    return warp(source, to_source, copy.shape, border=border)


def _painted(polygon: Floats, picture: Grey) -> Mask:
    return cv2.fillConvexPoly(np.zeros_like(picture), np.rint(polygon).astype(np.int32), (1,))


def _agrees(picture: Grey, others: Iterable[Grey], where: Mask, needed: float) -> bool:
    """Whether a picture's detail correlates this well with that of any other, or of its negative."""
    if np.count_nonzero(where) < FEWEST_PIXELS:
        return False
    own = _detail(picture, where)
    return any(abs(own @ _detail(other, where)) >= needed for other in others)


def _detail(picture: Grey, where: Mask) -> Floats:
    """These pixels as a unit vector, without the shading, which continues smoothly in other tissue too."""
    detail = _unshaded(picture)[where]
    return np.asarray(detail / (np.linalg.norm(detail) + 1e-6))


def _unshaded(picture: Grey) -> Floats:
    grey = picture.astype(np.float32)
    return cv2.blur(grey, (2, 2)) - cv2.blur(grey, (6, 6))
