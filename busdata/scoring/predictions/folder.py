"""A folder of predictions as masks on the frames that they are for."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd

from busdata.arrays import Mask
from busdata.errors import BusdataError
from busdata.ingestion.decode import Row
from busdata.media.formats import fitted_masks
from busdata.media.pixels import Misfit, Pixels, Unreadable
from busdata.media.stack import AS_STORED, NO_SPACING, Stack, parse_axes
from busdata.parallel import each
from busdata.scoring.overlap import Mark, mark
from busdata.scoring.plan import Plan
from busdata.scoring.predictions.matching import Source, match
from busdata.scoring.predictions.values import Range, open_values, reading
from busdata.sources.tree import Tree
from busdata.store.digests import frame_digest
from busdata.wording import counted


class Predictions:
    def __init__(self, tree: Tree, plan: Plan, threshold: float | None) -> None:
        self._tree, self._plan = tree, plan
        self._samples = plan.samples.set_index("sample_id")
        matches = match(tree, plan.samples, set(plan.rows["sample_id"]), plan.choice.store.root)
        self._rows: dict[Source, dict[str, Row]] = defaultdict(dict)
        for sample, row in zip(plan.rows["sample_id"], plan.rows.itertuples(), strict=True):
            self._rows[matches.sources[sample]][sample] = row
        self._strays = matches.strays
        self._resized: set[str] = set()
        ranges = self._survey()
        self._thresholds = {
            dtype: own.threshold(dtype.kind == "f") if threshold is None else (threshold, "given")
            for dtype, own in ranges.items()
        }

    def marks(self) -> list[Mark]:
        marks = []
        batch = 8 if len(self._rows) == len(self._plan.rows) else 1
        for own, resized in each(self._marked, list(self._rows), "Scoring", batch=batch, pure=True):
            marks += own
            self._resized |= resized
        return marks

    def notes(self) -> Iterator[str]:
        """What was assumed, once `marks` has ended."""
        for threshold, meaning in sorted(set(self._thresholds.values())):
            if meaning != "masks":
                yield f"Values above {threshold:g} mark a lesion ({meaning})."
        if self._resized:
            count = counted(len(self._resized), "prediction")
            yield f"Stretched to the whole frame: {count}, such as {min(self._resized)}."
        if self._strays:
            yield f"No sample fits {counted(len(self._strays), 'file')}, such as {self._strays[0]}."

    def _survey(self) -> dict[np.dtype[np.generic], Range]:
        ranges: dict[np.dtype[np.generic], Range] = defaultdict(Range)
        for source, rows in self._rows.items():
            scans = {row.pixel_hash for row in rows.values()}
            with reading(self._tree, source.file):
                for frame in open_values(self._tree, source.file).read():
                    ranges[frame.dtype] = own = ranges[frame.dtype].including(frame, source.file)
                    if own.graded and frame_digest(frame) in scans:
                        raise BusdataError(
                            f"{self._tree.path(source.file)} is the scan itself. Give the folder of predicted masks."
                        )
        return ranges

    def _marked(self, source: Source) -> tuple[list[Mark], set[str]]:
        """With the file's name if it was stretched, which a forked worker could not otherwise make known."""
        rows = self._rows[source]
        with reading(self._tree, source.file):
            masks = ((rows[sample], mask) for sample, mask in self._laid(source, rows) if sample in rows)
            return mark(masks, self._plan.masks, None), self._resized & {source.file}

    def _laid(self, source: Source, rows: dict[str, Row]) -> Iterator[tuple[str, Mask]]:
        stack, ids, first = open_values(self._tree, source.file), source.target.samples, next(iter(rows.values()))
        size = first.height, first.width
        if len(ids) == 1 and stack.shape[0] > 1:
            raise Unreadable(f"it has {stack.shape[0]:,} frames or channels, but {ids[0]} is one frame")
        if len(ids) == 1 and (stack.pose is None or source.target.exported or first.sample_id != _file(first)):
            return iter([(ids[0], self._fitted(next(stack.read()), size, source.file))])
        frames = self._samples.loc[list(ids)]
        if source.target.exported:
            places = _positions(frames["frame_index"], stack)
            return (
                (places[at], self._fitted(one, size, source.file))
                for at, one in enumerate(stack.read())
                if at in places
            )
        return zip(ids, self._on_volume(stack, frames, source.file), strict=True)

    def _on_volume(self, stack: Stack, frames: pd.DataFrame, file: str) -> Iterator[Mask]:
        """By its geometry, as a true mask is. Only slices with none of their own are stretched."""
        own, size = self._plan.readings[frames["dataset"].iloc[0]], (frames["height"].iloc[0], frames["width"].iloc[0])
        order, images = parse_axes(own.dataset.axes), list(frames["path"].unique())
        try:
            return fitted_masks(
                own.tree, replace(stack, read=lambda: map(self._cut, stack.read())), images, order, None
            )
        except Misfit:
            if (
                stack.spacing != NO_SPACING
                or order != AS_STORED
                or stack.shape[0] != len(frames)
                or stack.shape[1:] == size
            ):
                raise
        return (self._fitted(frame, size, file) for frame in stack.read())

    def _cut(self, values: Pixels) -> Mask:
        return np.asarray(values > self._thresholds[values.dtype][0]).view(np.uint8)

    def _fitted(self, values: Pixels, size: tuple[int, int], file: str) -> Mask:
        """Another size is taken to cover the whole frame."""
        if values.shape == size:
            return np.ascontiguousarray(self._cut(values))
        if values.shape == size[::-1]:
            raise Unreadable(
                f"it is {size[0]}×{size[1]} and its image {size[1]}×{size[0]}, so it is turned or transposed"
            )
        self._resized.add(file)
        threshold = self._thresholds[values.dtype][0]
        if np.count_nonzero(values == values.max()) >= np.count_nonzero(values):  # a mask's edge lies half-way
            values, threshold = self._cut(values), 0.5
        return (cv2.resize(values.astype(np.float32), size[::-1]) > threshold).view(np.uint8)


def _file(row: Row) -> str:
    return f"{row.dataset}/{row.path}"


def _positions(indexes: "pd.Series[int]", stack: Stack) -> dict[int, str]:
    """The sample at each place in an exported volume, which begins at the first slice and keeps its gaps."""
    offsets = (indexes - indexes.min()).to_numpy(int)
    positions = offsets // (np.gcd.reduce(offsets) or 1)
    if stack.shape[0] != positions.max() + 1:
        raise Unreadable(
            f"it has {counted(stack.shape[0], 'slice')}, but its image was exported with {positions.max() + 1:,}"
        )
    return dict(zip(positions.tolist(), indexes.index, strict=True))
