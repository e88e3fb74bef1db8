"""How one predicted mask lies on the true one."""

from typing import NamedTuple

import cv2
import numpy as np

from busdata.arrays import Floats, Mask

FOUND_IOU = 0.1  # lenient, as detection is not outlining; but marking the whole frame finds no small lesion
CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))

Spacing = tuple[float, float]  # between rows and between columns


class Overlap(NamedTuple):
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int
    lesions: int
    lesions_found: int
    hd95_mm: float | None  # only one of the two is given, and neither if a mask is empty
    hd95_px: float | None


def measure(truth: Mask, predicted: Mask, spacing: Spacing | None) -> Overlap:
    left, top, width, height = cv2.boundingRect(cv2.bitwise_or(truth, predicted))
    if not width:
        return Overlap(0, 0, 0, truth.size, 0, 0, None, None)
    size = truth.size
    truth, predicted = (mask[top : top + height, left : left + width] for mask in (truth, predicted))
    true, marked, both = (int(np.count_nonzero(mask)) for mask in (truth, predicted, truth & predicted))
    lesions = _detection(truth, predicted) if true else (0, 0)
    distance = _hd95(truth, predicted, spacing or (1, 1)) if true and marked else None
    distances = (distance, None) if spacing else (None, distance)
    return Overlap(both, marked - both, true - both, size - true - marked + both, *lesions, *distances)


def _detection(truth: Mask, predicted: Mask) -> tuple[int, int]:
    """The connected lesions, and those of them that some connected predicted region fits."""
    (count, lesion), (_, region) = (cv2.connectedComponents(mask, connectivity=8) for mask in (truth, predicted))
    shared = (truth & predicted).view(bool)
    pairs, both = np.unique(lesion[shared].astype(np.int64) << 32 | region[shared], return_counts=True)
    own, other = pairs >> 32, pairs & 0xFFFFFFFF
    either = np.bincount(lesion.ravel())[own] + np.bincount(region.ravel())[other] - both
    return count - 1, len(np.unique(own[both / either >= FOUND_IOU]))


def _hd95(truth: Mask, predicted: Mask, spacing: Spacing) -> float:
    """The larger of the two directions' 95th percentiles, as in MONAI."""
    from scipy.spatial import KDTree

    first, second = (_edge(mask) * spacing for mask in (truth, predicted))
    return max(float(np.percentile(KDTree(b).query(a)[0], 95)) for a, b in ((first, second), (second, first)))


def _edge(mask: Mask) -> Floats:
    return np.argwhere(mask > cv2.erode(mask, CROSS, borderType=cv2.BORDER_CONSTANT, borderValue=(0,)))
