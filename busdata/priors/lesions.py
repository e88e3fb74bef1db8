"""Lesions as runs of pixels along rows, taken from the cached masks and the boxes. No image is decoded."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from busdata.arrays import Integers
from busdata.duplicates.groups import unit_ids
from busdata.media.masks import run_lengths
from busdata.store.cache import Cache, mask_key


@dataclass(frozen=True)
class Lesion:
    """All that is marked in one still, video or volume. The arrays have an element for each run; no two overlap."""

    name: str
    sample_ids: list[str]  # of the frames that show it
    frame: Integers  # an index into those
    height: Integers  # of that frame
    width: Integers
    row: Integers
    left: Integers
    right: Integers  # exclusive


def with_lesion(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[np.array([boxes is not None and len(boxes) > 0 for boxes in rows["boxes"]], bool)]


def read_lesions(rows: pd.DataFrame, cache: Cache) -> Iterator[Lesion]:
    """One at a time, so that memory does not grow with the dataset."""
    marked = with_lesion(rows).sort_values("sample_id")
    ids, hashes, boxes = marked["sample_id"].tolist(), marked["mask_hash"].fillna("").tolist(), marked["boxes"].tolist()
    sizes = marked[["height", "width"]].to_numpy(np.int64)
    for name, members in marked.groupby(unit_ids(marked)).indices.items():
        runs = [
            _mask_runs(cache[mask_key(hashes[at])]) if hashes[at] else _box_runs(boxes[at], sizes[at, 1])
            for at in members
        ]
        frame = np.repeat(np.arange(len(runs)), [len(starts) for starts, _ in runs])
        starts, ends = np.hstack(runs)
        yield _along_rows(str(name), [ids[at] for at in members], frame, sizes[members], starts, ends)


def union(starts: Integers, ends: Integers) -> tuple[Integers, Integers]:
    """The stretches that cover the same positions, each of them once."""
    starts, ends = np.sort(starts), np.sort(ends)
    gap = starts[1:] > ends[:-1]
    return starts[np.append(True, gap)], ends[np.append(gap, True)]


def spread(starts: Integers, ends: Integers) -> tuple[Integers, Integers]:
    """Every position in the stretches: the index of its stretch, and the position."""
    lengths = ends - starts
    owner = np.repeat(np.arange(len(lengths)), lengths)
    return owner, np.arange(len(owner)) + (ends - np.cumsum(lengths))[owner]


def _mask_runs(packed: bytes) -> tuple[Integers, Integers]:
    turns = np.cumsum(run_lengths(packed))
    return turns[:-1:2], turns[1::2]


def _box_runs(boxes: Integers, width: int) -> tuple[Integers, Integers]:
    left, top, right, bottom = np.array(list(boxes)).T
    box, row = spread(top, bottom)
    return union(row * width + left[box], row * width + right[box])


def _along_rows(
    name: str, sample_ids: list[str], frame: Integers, sizes: Integers, starts: Integers, ends: Integers
) -> Lesion:
    """Cut runs through the flattened frames where they pass from one row to the next."""
    run, row = spread(starts // sizes[frame, 1], (ends - 1) // sizes[frame, 1] + 1)
    height, width = sizes[frame[run]].T
    left, right = np.maximum(starts[run] - row * width, 0), np.minimum(ends[run] - row * width, width)
    return Lesion(name, sample_ids, frame[run], height, width, row, left, right)
