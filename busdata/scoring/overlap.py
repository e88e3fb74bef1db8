"""How predicted masks lie on the true ones."""

import zlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import cv2
import numpy as np
import pandas as pd

from busdata.arrays import Floats, Mask
from busdata.ingestion.decode import SampleRow
from busdata.media.masks import unpack_mask
from busdata.parallel import tracked

FOUND_IOU = 0.1  # lenient, as detection is not outlining; but marking the whole frame finds no small lesion
CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))

PixelSpacing = tuple[float, float]  # between rows and between columns
SKETCH = (256, 256)  # of a prediction, for the pictures; some hundred bytes each

Mark = dict[str, Any]


class Overlap(NamedTuple):
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int
    lesions: int
    lesions_found: int
    hd95_mm: float | None  # only one of the two is given, and neither if a mask is empty
    hd95_px: float | None


def measure(truth: Mask, predicted: Mask, spacing: PixelSpacing | None) -> Overlap:
    """Count the pixels and lesions that two masks share, and measure the distance between their edges."""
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
    """Count the connected lesions, and those of them that some connected predicted region fits."""
    count, lesion = cv2.connectedComponents(truth, connectivity=8)
    _, region = cv2.connectedComponents(predicted, connectivity=8)
    shared = (truth & predicted).view(bool)
    pairs, both = np.unique(lesion[shared].astype(np.int64) << 32 | region[shared], return_counts=True)
    own, other = pairs >> 32, pairs & 0xFFFFFFFF
    either = np.bincount(lesion.ravel())[own] + np.bincount(region.ravel())[other] - both
    return count - 1, len(np.unique(own[both / either >= FOUND_IOU]))


def _hd95(truth: Mask, predicted: Mask, spacing: PixelSpacing) -> float:
    """Take the larger of the two directions' 95th percentiles, as MONAI does."""
    from scipy.spatial import KDTree

    true_edge, predicted_edge = _edge(truth) * spacing, _edge(predicted) * spacing
    to_predicted, _ = KDTree(predicted_edge).query(true_edge)
    to_true, _ = KDTree(true_edge).query(predicted_edge)
    return float(max(np.percentile(to_predicted, 95), np.percentile(to_true, 95)))


def _edge(mask: Mask) -> Floats:
    return np.argwhere(mask > cv2.erode(mask, CROSS, borderType=cv2.BORDER_CONSTANT, borderValue=(0,)))


def mark(predictions: Iterable[tuple[SampleRow, Mask]], masks: Mapping[str, bytes], progress: int | None) -> list[Mark]:
    """Measure each prediction against its true mask. `progress` is their number, for a bar on a terminal."""
    if progress:
        predictions = tracked(predictions, "Scoring", progress)
    return [_mark(row, unpack_mask(masks[row.mask_hash]), predicted) for row, predicted in predictions]


def sketch(mask: Mask) -> bytes:
    """Pack a small copy of a mask, in which a speck stays visible."""
    small = cv2.resize(mask * np.uint8(255), SKETCH, interpolation=cv2.INTER_AREA)
    return zlib.compress(np.packbits(small > 0).data, 1)


def from_sketch(packed: bytes) -> Mask:
    return np.unpackbits(np.frombuffer(zlib.decompress(packed), np.uint8)).reshape(SKETCH)


def _mark(row: SampleRow, truth: Mask, predicted: Mask) -> Mark:
    spacing = row.spacing_row_mm, row.spacing_col_mm
    overlap = measure(truth, predicted, spacing if all(map(pd.notna, spacing)) else None)
    marked = overlap.true_positives + overlap.false_positives
    return {"row": row.Index, **overlap._asdict(), "sketch": sketch(predicted) if marked else b""}
