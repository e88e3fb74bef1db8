"""How much of other lesions a prior's rectangles hold."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple

import numpy as np

from busdata.arrays import Floats
from busdata.priors.lesions import Lesion
from busdata.priors.record import Covered
from busdata.priors.rectangle import Rectangle, span


def cover(lesions: Iterable[Lesion], rectangles: Sequence[Rectangle]) -> tuple[int, list[Covered]]:
    """How many lesions there are and, unless none, how each rectangle covers them."""
    edges = np.array([astuple(rectangle) for rectangle in rectangles]).T[..., np.newaxis]
    shares = np.array([_inside(lesion, edges) for lesion in lesions])
    return len(shares), [Covered(float((share == 1).mean()), float(share.mean())) for share in shares.T]


def _inside(lesion: Lesion, edges: Floats) -> Floats:
    """The share of its pixels in each rectangle, which is scaled to each frame's own size."""
    top, bottom = span(edges[0], edges[2], lesion.height)
    left, right = span(edges[1], edges[3], lesion.width)
    shared = np.maximum(np.minimum(lesion.right, right) - np.maximum(lesion.left, left), 0)
    inside = (shared * ((top <= lesion.row) & (lesion.row < bottom))).sum(axis=1)
    return np.asarray(inside / (lesion.right - lesion.left).sum())
