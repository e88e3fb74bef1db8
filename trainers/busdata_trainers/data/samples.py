"""The samples of one part, each with its adjacent slices, as batches."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import pandas as pd
import torch

from busdata.arrays import Floats, Integers
from busdata.duplicates.groups import unit_ids
from busdata.frame_cache import FrameFile
from busdata_trainers.data.batch import Batch

AHEAD, READERS = 4, 2  # batches being read, and the threads that read them


def has_lesion(rows: pd.DataFrame) -> "pd.Series[bool]":
    return rows["boxes"].map(len, na_action="ignore").fillna(0) > 0


class Samples:
    """A sample is a position in `rows`. Its neighbours come from `part` alone, so no other part's pixels are seen."""

    def __init__(self, rows: pd.DataFrame, part: pd.DataFrame, files: Mapping[str, FrameFile], slices: int) -> None:
        self.rows, self.slices = rows.reset_index(drop=True), slices
        self.units = pd.factorize(unit_ids(self.rows))[0]
        self._files = [files[name] for name in self.rows["dataset"]]
        stored = pd.concat([pd.Series(range(len(one.rows)), one.rows["sample_id"]) for one in files.values()])
        self._positions = np.column_stack([stored.loc[_neighbours(self.rows, part, step)] for step in (-1, 0, 1)])
        self._weak = (self.rows["supervision"] == "box").to_numpy()
        self._organs = [organ if pd.notna(organ) else None for organ in self.rows["organ"]]
        self._boxes = _boxes(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def batch(self, samples: Integers) -> Batch:
        """In the order given, except that those with masks come first."""
        samples = samples[np.argsort(self._weak[samples], kind="stable")]
        size = self._files[0].size
        images, masks = (np.zeros((len(samples), depth, size, size), np.uint8) for depth in (self.slices, 1))
        for at, sample in enumerate(samples):
            file, (before, own, after) = self._files[sample], self._positions[sample]
            images[at], bits = file.read(own)
            if not self._weak[sample]:
                masks[at] = file.mask(bits)
            if self.slices == 3 and before != after:
                images[at, 0], images[at, 2] = file.read(before)[0], file.read(after)[0]
        tensors = torch.from_numpy(images), torch.from_numpy(masks), torch.from_numpy(self._boxes[samples])
        return Batch(*tensors, tuple(self._organs[one] for one in samples), int((~self._weak[samples]).sum()))

    def batches(self, plan: Iterable[Integers]) -> Iterator[Batch]:
        """Read a few ahead, while the device works."""
        with ThreadPoolExecutor(READERS) as readers:
            futures = (readers.submit(self.batch, samples) for samples in plan)
            pending = deque(islice(futures, AHEAD))
            while pending:
                pending.extend(islice(futures, 1))
                yield pending.popleft().result()


def _neighbours(rows: pd.DataFrame, part: pd.DataFrame, step: int) -> list[str]:
    """The sample `step` frames further along each row's series, or its own id where `part` has none."""

    def places(frames: pd.DataFrame, shift: int) -> Iterator[tuple[str, int]]:
        return zip(unit_ids(frames), frames["frame_index"].fillna(0) + shift, strict=True)

    part = part[part["pixel_hash"].notna()]
    known = dict(zip(places(part, 0), part["sample_id"], strict=True)) if step else {}
    return [known.get(place, own) for place, own in zip(places(rows, step), rows["sample_id"], strict=True)]


def _boxes(rows: pd.DataFrame) -> Floats:
    marked = rows[has_lesion(rows)]
    padded = np.zeros((len(rows), max(map(len, marked["boxes"]), default=1), 4), np.float32)
    for at, boxes, height, width in marked[["boxes", "height", "width"]].itertuples():
        padded[at, : len(boxes)] = np.stack(boxes) / ([width, height] * 2)
    return padded
