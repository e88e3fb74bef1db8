"""Set predicted masks against the true ones."""

import zlib
from collections.abc import Iterable, Mapping
from typing import Any

import cv2
import numpy as np
import pandas as pd

from busdata.arrays import Mask
from busdata.ingestion.decode import Row
from busdata.media.lesions import unpack_mask
from busdata.parallel.progress import tracked
from busdata.scoring.overlap import measure

SKETCH = (256, 256)  # of a prediction, for the pictures; some hundred bytes each

Mark = dict[str, Any]


def mark(predictions: Iterable[tuple[Row, Mask]], masks: Mapping[str, bytes], progress: int | None) -> list[Mark]:
    """`progress` is the number of predictions, for a bar on a terminal."""
    if progress:
        predictions = tracked(predictions, "Scoring", progress)
    return [_mark(row, unpack_mask(masks[row.mask_hash]), predicted) for row, predicted in predictions]


def sketch(mask: Mask) -> bytes:
    """A speck stays visible."""
    small = cv2.resize(mask * np.uint8(255), SKETCH, interpolation=cv2.INTER_AREA)
    return zlib.compress(np.packbits(small > 0).data, 1)


def from_sketch(packed: bytes) -> Mask:
    return np.unpackbits(np.frombuffer(zlib.decompress(packed), np.uint8)).reshape(SKETCH)


def _mark(row: Row, truth: Mask, predicted: Mask) -> Mark:
    spacing = row.spacing_row_mm, row.spacing_col_mm
    overlap = measure(truth, predicted, spacing if all(map(pd.notna, spacing)) else None)
    marked = overlap.true_positives + overlap.false_positives
    return {"row": row.Index, **overlap._asdict(), "sketch": sketch(predicted) if marked else b""}
