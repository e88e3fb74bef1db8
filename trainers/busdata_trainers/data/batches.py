"""Read the samples of one part, each with its adjacent slices, into the batches that a model is given."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from busdata.arrays import Floats, Integers
from busdata.duplicates.groups import unit_ids

if TYPE_CHECKING:  # a model that only predicts need not import the workspace
    from busdata.frame_cache import FrameFile

PREFETCHED_BATCHES = 4
READER_THREADS = 2


@dataclass(frozen=True)
class Batch:
    """What a model is given in one forward pass.

    The `strong` samples, which have masks, come first. The others have only boxes. Either kind may be absent.
    """

    images: Tensor  # uint8 (samples, slices, size, size); the middle slice is the one to segment
    masks: Tensor  # uint8 (samples, 1, size, size), 0 or 1; all 0 for a sample with only boxes
    boxes: Tensor  # (samples, most boxes ≥ 1, 4): left, top, right, bottom as shares of the frame; padded with zeros
    organs: tuple[str | None, ...]
    strong: int

    def __len__(self) -> int:
        return len(self.organs)

    def to(self, device: torch.device) -> "Batch":
        """Move the tensors to `device`, without waiting for it."""

        def moved(tensor: Tensor) -> Tensor:
            if device.type != "cuda":
                return tensor
            return tensor.pin_memory().to(device, non_blocking=True)

        return replace(self, images=moved(self.images), masks=moved(self.masks), boxes=moved(self.boxes))


class Samples:
    """Reads batches from the frame cache. A sample is a position in `rows`.

    Its neighbours come from `part` alone, so no other part's pixels are seen.
    """

    def __init__(self, rows: pd.DataFrame, part: pd.DataFrame, files: Mapping[str, "FrameFile"], slices: int) -> None:
        self.rows = rows.reset_index(drop=True)
        self.slices = slices
        self.units = pd.factorize(unit_ids(self.rows))[0]  # a number for each still and each series
        self._files = [files[name] for name in self.rows["dataset"]]
        self._positions = _record_positions(self.rows, part, files)
        self._box_only = (self.rows["supervision"] == "box").to_numpy()
        self._organs = [organ if pd.notna(organ) else None for organ in self.rows["organ"]]
        self._boxes = _padded_boxes(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def batch(self, samples: Integers) -> Batch:
        """Read `samples` in the order given, except that those with masks come first."""
        masks_first = np.argsort(self._box_only[samples], kind="stable")
        samples = samples[masks_first]
        size = self._files[0].size
        images = np.zeros((len(samples), self.slices, size, size), np.uint8)
        masks = np.zeros((len(samples), 1, size, size), np.uint8)
        for index, sample in enumerate(samples):
            file = self._files[sample]
            before, middle, after = self._positions[sample]
            frame, mask_bits = file.read(middle)
            images[index] = frame
            if not self._box_only[sample]:
                masks[index] = file.mask(mask_bits)
            if self.slices == 3 and before != after:
                images[index, 0] = file.read(before)[0]
                images[index, 2] = file.read(after)[0]
        return Batch(
            images=torch.from_numpy(images),
            masks=torch.from_numpy(masks),
            boxes=torch.from_numpy(self._boxes[samples]),
            organs=tuple(self._organs[sample] for sample in samples),
            strong=int((~self._box_only[samples]).sum()),
        )

    def batches(self, plan: Iterable[Integers]) -> Iterator[Batch]:
        """Read a batch for each array of samples in `plan`, a few ahead, while the device works."""
        with ThreadPoolExecutor(READER_THREADS) as readers:
            futures = (readers.submit(self.batch, samples) for samples in plan)
            pending = deque(islice(futures, PREFETCHED_BATCHES))
            while pending:
                pending.extend(islice(futures, 1))
                yield pending.popleft().result()

    def batches_of(self, samples: Integers, batch_size: int) -> Iterator[Batch]:
        """Read `samples` in order, `batch_size` at a time."""
        starts = range(0, len(samples), batch_size)
        return self.batches(samples[start : start + batch_size] for start in starts)


def has_lesion(rows: pd.DataFrame) -> "pd.Series[bool]":
    return rows["boxes"].map(len, na_action="ignore").fillna(0) > 0


def _record_positions(rows: pd.DataFrame, part: pd.DataFrame, files: Mapping[str, "FrameFile"]) -> Integers:
    """(rows, 3): where the slice before, the sample itself and the slice after lie in their dataset's file."""
    by_file = [pd.Series(range(len(file.rows)), file.rows["sample_id"]) for file in files.values()]
    positions = pd.concat(by_file)
    return np.column_stack([positions.loc[_neighbours(rows, part, step)] for step in (-1, 0, 1)])


def _neighbours(rows: pd.DataFrame, part: pd.DataFrame, step: int) -> list[str]:
    """The sample `step` frames further along each row's series, or its own id where `part` has none."""

    def places(frames: pd.DataFrame, shift: int) -> Iterator[tuple[str, int]]:
        return zip(unit_ids(frames), frames["frame_index"].fillna(0) + shift, strict=True)

    if step == 0:
        return list(rows["sample_id"])
    decoded = part[part["pixel_hash"].notna()]
    sample_at = dict(zip(places(decoded, 0), decoded["sample_id"], strict=True))
    return [sample_at.get(place, own_id) for place, own_id in zip(places(rows, step), rows["sample_id"], strict=True)]


def _padded_boxes(rows: pd.DataFrame) -> Floats:
    """(rows, most boxes, 4), as shares of the frame."""
    with_lesion = rows[has_lesion(rows)]
    most_boxes = max(map(len, with_lesion["boxes"]), default=1)
    padded = np.zeros((len(rows), most_boxes, 4), np.float32)
    for index, boxes, height, width in with_lesion[["boxes", "height", "width"]].itertuples():
        padded[index, : len(boxes)] = np.stack(boxes) / [width, height, width, height]
    return padded
