"""Read a folder of predictions as masks, each on the frame that it is for."""

import io
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import cv2
import numpy as np
import pandas as pd

from busdata.arrays import Mask
from busdata.errors import BusdataError
from busdata.ingestion.decode import Row
from busdata.kinds import kind_of
from busdata.media.formats import fitted_masks, open_volume
from busdata.media.image import open_picture, stored_values
from busdata.media.pixels import MOST_CLASSES, Misfit, Pixels, Unreadable, decoding, to_mask
from busdata.media.stack import AS_STORED, NO_SPACING, Stack, parse_axes
from busdata.parallel import each
from busdata.scoring.overlap import Mark, mark
from busdata.scoring.plan import Plan
from busdata.scoring.predictions.match import ARRAY, Source, match
from busdata.sources.tree import Tree
from busdata.store.digests import frame_digest
from busdata.wording import counted

OVERSHOOT = 0.3  # beyond 0 and 1, as cubic interpolation leaves in probabilities
TINT = 8  # levels by which the channels of a grey JPEG file may differ


@dataclass(frozen=True)
class Range:
    """Of one type of number in a whole folder: a faint map of probabilities alone would pass for a mask."""

    low: float = 0
    high: float = 0
    graded: str | None = None  # the first file with more than one level beside 0

    def including(self, frame: Pixels, file: str) -> "Range":
        low, high = float(frame.min()), float(frame.max())
        if not np.isfinite([low, high]).all():
            raise Unreadable("some of its values are not finite")
        graded = self.graded or (file if high and np.count_nonzero(frame == high) < np.count_nonzero(frame) else None)
        return Range(min(self.low, low), max(self.high, high), graded)

    def threshold(self, fractional: bool) -> tuple[float, str]:
        """And how that reads the values."""
        if self.low < -OVERSHOOT:
            return 0, "logits"
        if fractional and self.high <= 1 + OVERSHOOT:
            return 0.5, "probabilities"
        if not self.graded:
            return 0, "masks"
        if full := next((full for full in (2**8 - 1, 2**16 - 1) if full / 2 < self.high <= full), None):
            return full / 2, f"levels out of {full}"
        raise BusdataError(
            f"The predictions have several levels up to {self.high:g}, as in {self.graded}, so they may be classes or "
            "probabilities. Give the value above which a pixel is a lesion's with --threshold."
        )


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


@contextmanager
def reading(tree: Tree, file: str) -> Iterator[None]:
    try:
        yield
    except (Unreadable, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise BusdataError(f"The prediction {tree.path(file)} cannot be used: {cause}. Save it again.") from error


def open_values(tree: Tree, file: str) -> Stack:
    """Each frame has one number for each pixel."""
    if file.lower().endswith(ARRAY):
        with decoding():
            array = np.squeeze(np.load(io.BytesIO(tree.read(file)), allow_pickle=False))
        if array.ndim not in (2, 3) or array.dtype.kind not in "buif":
            raise Unreadable(f"its array is {array.dtype} of the shape {array.shape}, which is no frame or volume")
        return _in_memory(array.reshape(-1, *array.shape[-2:]))
    stack = open_volume(tree, file) if kind_of(tree, file) == "volume" else open_picture(tree, file)
    if isinstance(stack, bytes):
        with decoding():
            return _in_memory(_plain(stored_values(stack))[None])
    return replace(stack, read=lambda: map(_plain, stack.read()))


def _in_memory(frames: Pixels) -> Stack:
    frames = frames.view(np.uint8) if frames.dtype == bool else frames
    return Stack((frames.shape[0], frames.shape[1], frames.shape[2]), lambda: iter(frames))


def _plain(pixels: Pixels) -> Pixels:
    """Grey keeps its levels. A mask in colour or in transparency becomes 0 and 255."""
    if pixels.ndim == 2:
        return pixels
    colours, alpha = (pixels[..., :-1], pixels[..., -1]) if pixels.shape[2] in (2, 4) else (pixels, None)
    planes = np.ascontiguousarray(np.moveaxis(colours, 2, 0))
    if (alpha is None or alpha.min() == alpha.max()) and np.ptp(planes, axis=0).max() <= TINT:
        return np.asarray(planes.max(0))
    if any(len(np.unique(plane)) > MOST_CLASSES for plane in planes):
        raise Unreadable("it is a picture in colour, such as an overlay or a heat map, and no mask")
    return to_mask(pixels) * np.uint8(255)
