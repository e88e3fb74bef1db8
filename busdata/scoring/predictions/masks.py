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
from busdata.ingestion.decode import SampleRow
from busdata.kinds import kind_of
from busdata.media.formats import fitted_masks, open_volume
from busdata.media.image import open_picture, stored_values
from busdata.media.pixels import MOST_CLASSES, Misfit, Pixels, Unreadable, decoding, to_mask
from busdata.media.stack import AS_STORED, NO_SPACING, Stack, parse_axes
from busdata.parallel import each
from busdata.scoring.overlap import Mark, mark
from busdata.scoring.plan import Plan
from busdata.scoring.predictions.match import ARRAY, Prediction, match_predictions
from busdata.sources.tree import Tree
from busdata.store.digests import frame_digest
from busdata.wording import counted

OVERSHOOT = 0.3  # beyond 0 and 1, as cubic interpolation leaves in probabilities
TINT = 8  # levels by which the channels of a grey JPEG file may differ


@dataclass(frozen=True)
class Range:
    """The values of one type of number in a whole folder, since a faint map alone would pass for a mask."""

    low: float = 0
    high: float = 0
    graded: str | None = None  # the first file with more than one level beside 0

    def including(self, frame: Pixels, file: str) -> "Range":
        low, high = float(frame.min()), float(frame.max())
        if not np.isfinite([low, high]).all():
            raise Unreadable("some of its values are not finite")
        graded = self.graded
        if not graded and high and np.count_nonzero(frame == high) < np.count_nonzero(frame):
            graded = file
        return Range(min(self.low, low), max(self.high, high), graded)

    def threshold(self, fractional: bool) -> tuple[float, str]:
        """Choose the value above which a pixel is a lesion's, and say how that reads the values."""
        if self.low < -OVERSHOOT:
            return 0, "logits"
        if fractional and self.high <= 1 + OVERSHOOT:
            return 0.5, "probabilities"
        if not self.graded:
            return 0, "masks"
        for full in (2**8 - 1, 2**16 - 1):
            if full / 2 < self.high <= full:
                return full / 2, f"levels out of {full}"
        raise BusdataError(
            f"The predictions have several levels up to {self.high:g}, as in {self.graded}, so they may be classes or "
            "probabilities. Give the value above which a pixel is a lesion's with --threshold."
        )


class Predictions:
    """A folder of predictions that has been matched to the scored samples, and whose values have been surveyed."""

    def __init__(self, tree: Tree, plan: Plan, threshold: float | None) -> None:
        self._tree, self._plan = tree, plan
        self._samples = plan.samples.set_index("sample_id")
        matches = match_predictions(tree, plan.samples, set(plan.rows["sample_id"]), plan.choice.store.root)
        self._rows: dict[Prediction, dict[str, SampleRow]] = defaultdict(dict)
        for sample, row in zip(plan.rows["sample_id"], plan.rows.itertuples(), strict=True):
            self._rows[matches.predictions[sample]][sample] = row
        self._strays = matches.strays
        self._resized: set[str] = set()
        ranges = self._survey()
        self._thresholds = {
            dtype: own.threshold(dtype.kind == "f") if threshold is None else (threshold, "given")
            for dtype, own in ranges.items()
        }

    def marks(self) -> list[Mark]:
        """Measure every prediction against its true mask."""
        marks = []
        batch = 8 if len(self._rows) == len(self._plan.rows) else 1
        for own, resized in each(self._marked, list(self._rows), "Scoring", batch=batch, pure=True):
            marks += own
            self._resized |= resized
        return marks

    def notes(self) -> Iterator[str]:
        """Say what was assumed, once `marks` has ended."""
        for threshold, meaning in sorted(set(self._thresholds.values())):
            if meaning != "masks":
                yield f"Values above {threshold:g} mark a lesion ({meaning})."
        if self._resized:
            count = counted(len(self._resized), "prediction")
            yield f"Stretched to the whole frame: {count}, such as {min(self._resized)}."
        if self._strays:
            yield f"No sample fits {counted(len(self._strays), 'file')}, such as {self._strays[0]}."

    def _survey(self) -> dict[np.dtype[np.generic], Range]:
        """Find the range of the values, and refuse a folder of the scans themselves."""
        ranges: dict[np.dtype[np.generic], Range] = defaultdict(Range)
        for prediction, rows in self._rows.items():
            scans = {row.pixel_hash for row in rows.values()}
            with _naming_faults(self._tree, prediction.file):
                for frame in _open_values(self._tree, prediction.file).read():
                    ranges[frame.dtype] = ranges[frame.dtype].including(frame, prediction.file)
                    if ranges[frame.dtype].graded and frame_digest(frame) in scans:
                        path = self._tree.path(prediction.file)
                        raise BusdataError(f"{path} is the scan itself. Give the folder of predicted masks.")
        return ranges

    def _marked(self, prediction: Prediction) -> tuple[list[Mark], set[str]]:
        """Measure one file. Its name comes back if it was stretched, which a forked worker cannot otherwise tell."""
        rows = self._rows[prediction]
        with _naming_faults(self._tree, prediction.file):
            masks = ((rows[sample], mask) for sample, mask in self._laid(prediction, rows) if sample in rows)
            return mark(masks, self._plan.masks, None), self._resized & {prediction.file}

    def _laid(self, prediction: Prediction, rows: dict[str, SampleRow]) -> Iterator[tuple[str, Mask]]:
        """Give each frame of a prediction as a mask of its sample's size, with that sample's id."""
        stack = _open_values(self._tree, prediction.file)
        ids = prediction.target.samples
        first = next(iter(rows.values()))
        size = first.height, first.width
        if len(ids) == 1 and stack.shape[0] > 1:
            raise Unreadable(f"it has {stack.shape[0]:,} frames or channels, but {ids[0]} is one frame")
        if len(ids) == 1 and (stack.pose is None or prediction.target.exported or first.sample_id != _file(first)):
            yield ids[0], self._fitted(next(stack.read()), size, prediction.file)
            return
        frames = self._samples.loc[list(ids)]
        if not prediction.target.exported:
            yield from zip(ids, self._on_volume(stack, frames, prediction.file), strict=True)
            return
        sample_at = _positions(frames["frame_index"], stack)
        for position, values in enumerate(stack.read()):
            if position in sample_at:
                yield sample_at[position], self._fitted(values, size, prediction.file)

    def _on_volume(self, stack: Stack, frames: pd.DataFrame, file: str) -> Iterator[Mask]:
        """Lay a volume on its image by its geometry, as a true mask is. Only slices without one are stretched."""
        reading = self._plan.readings[frames["dataset"].iloc[0]]
        size = frames["height"].iloc[0], frames["width"].iloc[0]
        order = parse_axes(reading.dataset.axes)
        masks = replace(stack, read=lambda: map(self._cut, stack.read()))
        try:
            return fitted_masks(reading.tree, masks, list(frames["path"].unique()), order, None)
        except Misfit:
            are_plain_slices = stack.spacing == NO_SPACING and order == AS_STORED and stack.shape[0] == len(frames)
            if not are_plain_slices or stack.shape[1:] == size:
                raise
        return (self._fitted(frame, size, file) for frame in stack.read())

    def _cut(self, values: Pixels) -> Mask:
        return np.asarray(values > self._thresholds[values.dtype][0]).view(np.uint8)

    def _fitted(self, values: Pixels, size: tuple[int, int], file: str) -> Mask:
        """Cut a frame into a mask of this size. Another size is taken to cover the whole frame."""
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


def _file(row: SampleRow) -> str:
    return f"{row.dataset}/{row.path}"


def _positions(indexes: "pd.Series[int]", stack: Stack) -> dict[int, str]:
    """Find the sample at each place in an exported volume, which begins at the first slice and keeps its gaps."""
    offsets = (indexes - indexes.min()).to_numpy(int)
    positions = offsets // (np.gcd.reduce(offsets) or 1)
    if stack.shape[0] != positions.max() + 1:
        raise Unreadable(
            f"it has {counted(stack.shape[0], 'slice')}, but its image was exported with {positions.max() + 1:,}"
        )
    return dict(zip(positions.tolist(), indexes.index, strict=True))


@contextmanager
def _naming_faults(tree: Tree, file: str) -> Iterator[None]:
    try:
        yield
    except (Unreadable, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise BusdataError(f"The prediction {tree.path(file)} cannot be used: {cause}. Save it again.") from error


def _open_values(tree: Tree, file: str) -> Stack:
    """Open a prediction as frames that have one number for each pixel."""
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
    """Reduce a frame to one channel.

    Grey keeps its levels, and a mask in colour or in transparency becomes 0 and 255.
    """
    if pixels.ndim == 2:
        return pixels
    colours, alpha = (pixels[..., :-1], pixels[..., -1]) if pixels.shape[2] in (2, 4) else (pixels, None)
    planes = np.ascontiguousarray(np.moveaxis(colours, 2, 0))
    if (alpha is None or alpha.min() == alpha.max()) and np.ptp(planes, axis=0).max() <= TINT:
        return np.asarray(planes.max(0))
    if any(len(np.unique(plane)) > MOST_CLASSES for plane in planes):
        raise Unreadable("it is a picture in colour, such as an overlay or a heat map, and no mask")
    return to_mask(pixels) * np.uint8(255)
