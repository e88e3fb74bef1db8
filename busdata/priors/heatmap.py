"""Count lesions on one grid, which frames of every size are stretched to fill.

A lesion is held as intervals of pixels along rows, taken from the cached masks and the boxes. No image is decoded.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from busdata.arrays import Integers
from busdata.duplicates.groups import unit_ids
from busdata.media.masks import run_lengths
from busdata.priors.prior import OutlyingLesion
from busdata.priors.rectangle import Rectangle
from busdata.store.cache import Cache, mask_key

Intervals = tuple[Integers, Integers]  # their starts, and their exclusive ends


@dataclass(frozen=True)
class Lesion:
    """All that is marked in a still, video or volume. The arrays have an element for each interval; no two overlap."""

    name: str
    sample_ids: list[str]  # of the frames that show it
    frame: Integers  # an index into those
    height: Integers  # of that frame
    width: Integers
    row: Integers
    left: Integers
    right: Integers  # exclusive


class LesionCounter:
    """Counts a lesion in every cell that one of its pixels overlaps: once for each frame, or once `per_volume`."""

    def __init__(self, height: int, width: int, per_volume: bool) -> None:
        self.height, self.width, self.per_volume = height, width, per_volume
        self._changes = np.zeros(height * width + 1, np.int64)  # of the count, from one cell to the next
        self._names: list[str] = []
        self._reaches: list[list[int]] = []  # of each lesion: -top, -left, bottom and right, so that more is further
        self._furthest_frames: list[list[str]] = []  # the ids of those in which it reaches that far

    def add(self, lesion: Lesion) -> None:
        top, bottom = _overlapped_cells(lesion.row, lesion.row + 1, lesion.height, self.height)
        left, right = _overlapped_cells(lesion.left, lesion.right, lesion.width, self.width)
        interval, row = _positions_in(top, bottom)

        # The union counts a cell once, so frames that count apart are each laid on a grid of their own.
        grid_size = len(self._changes)
        grid_start = 0 if self.per_volume else lesion.frame[interval] * grid_size
        row_start = grid_start + row * self.width
        starts, ends = _union(row_start + left[interval], row_start + right[interval])
        np.add.at(self._changes, starts % grid_size, 1)
        np.add.at(self._changes, ends % grid_size, -1)

        reach = np.array([-top, -left, bottom, right])
        furthest_frames = lesion.frame[reach.argmax(axis=1)]
        self._names.append(lesion.name)
        self._reaches.append(reach.max(axis=1).tolist())
        self._furthest_frames.append([lesion.sample_ids[frame] for frame in furthest_frames])

    @property
    def lesions(self) -> int:
        return len(self._names)

    def counts(self) -> Integers:
        return np.cumsum(self._changes[:-1]).reshape(self.height, self.width)

    def outlying_lesion(self) -> OutlyingLesion | None:
        """Find the lesion without which the suspicious rectangle would be smallest; None if no single one matters."""
        reaches = np.array(self._reaches)
        if len(reaches) < 2:
            return None
        reach_without = {}
        for outermost in reaches.argmax(axis=0).tolist():
            reach_without[outermost] = np.delete(reaches, outermost, axis=0).max(axis=0)
        lesion = min(reach_without, key=lambda number: self._rectangle(reach_without[number]).area)
        beyond_the_others = (reaches[lesion] - reach_without[lesion]) / self._sides
        if beyond_the_others.max() <= 0:
            return None
        sample_id = self._furthest_frames[lesion][beyond_the_others.argmax()]
        return OutlyingLesion(self._names[lesion], sample_id, self._rectangle(reach_without[lesion]))

    @property
    def _sides(self) -> list[int]:
        """The grid's length along each of the four directions of a reach."""
        return [self.height, self.width, self.height, self.width]

    def _rectangle(self, reach: Integers) -> Rectangle:
        edges = np.abs(reach) / self._sides
        return Rectangle(*edges.tolist())


def with_lesion(rows: pd.DataFrame) -> pd.DataFrame:
    """Choose the samples in which something is marked."""
    is_marked = [boxes is not None and len(boxes) > 0 for boxes in rows["boxes"]]
    return rows[np.array(is_marked, bool)]


def read_lesions(rows: pd.DataFrame, cache: Cache) -> Iterator[Lesion]:
    """Read the lesions of these samples one at a time, so that memory does not grow with the dataset."""
    marked = with_lesion(rows).sort_values("sample_id")
    sample_ids = marked["sample_id"].tolist()
    mask_hashes = marked["mask_hash"].fillna("").tolist()
    boxes = marked["boxes"].tolist()
    sizes = marked[["height", "width"]].to_numpy(np.int64)
    for name, positions in marked.groupby(unit_ids(marked)).indices.items():
        frames = []
        for position in positions:
            if mask_hashes[position]:
                frames.append(_mask_intervals(cache[mask_key(mask_hashes[position])]))
            else:
                frames.append(_box_intervals(boxes[position], width=sizes[position, 1]))
        yield _cut_into_rows(str(name), [sample_ids[position] for position in positions], frames, sizes[positions])


def _mask_intervals(packed: bytes) -> Intervals:
    """Give the marked intervals of a flattened mask."""
    edges = np.cumsum(run_lengths(packed))
    return edges[:-1:2], edges[1::2]


def _box_intervals(boxes: Integers, width: int) -> Intervals:
    """Give the intervals of a flattened frame that any box covers."""
    left, top, right, bottom = np.array(list(boxes)).T
    box, row = _positions_in(top, bottom)
    return _union(row * width + left[box], row * width + right[box])


def _cut_into_rows(name: str, sample_ids: list[str], frames: list[Intervals], sizes: Integers) -> Lesion:
    """Make a lesion of the intervals of its flattened frames, cut where they pass from one row to the next."""
    frame = np.repeat(np.arange(len(frames)), [len(starts) for starts, _ in frames])
    starts, ends = np.hstack(frames)
    first_row = starts // sizes[frame, 1]
    last_row = (ends - 1) // sizes[frame, 1]
    interval, row = _positions_in(first_row, last_row + 1)
    height, width = sizes[frame[interval]].T
    left = np.maximum(starts[interval] - row * width, 0)
    right = np.minimum(ends[interval] - row * width, width)
    return Lesion(name, sample_ids, frame[interval], height, width, row, left, right)


def _overlapped_cells(start: Integers, end: Integers, pixels: Integers, cells: int) -> Intervals:
    """Scale intervals from a side of so many `pixels` to one of so many `cells`, in whole numbers and so exactly."""
    floor = start * cells // pixels
    ceiling = -(-end * cells // pixels)
    return floor, ceiling


def _union(starts: Integers, ends: Integers) -> Intervals:
    """Join intervals so that they cover the same positions, each of them once."""
    starts, ends = np.sort(starts), np.sort(ends)
    gap = starts[1:] > ends[:-1]
    return starts[np.append(True, gap)], ends[np.append(gap, True)]


def _positions_in(starts: Integers, ends: Integers) -> tuple[Integers, Integers]:
    """List every position in the intervals: the index of its interval, and the position."""
    lengths = ends - starts
    interval = np.repeat(np.arange(len(lengths)), lengths)
    offsets = ends - np.cumsum(lengths)
    return interval, np.arange(len(interval)) + offsets[interval]
