"""A file's frames as they are stored, and how they become grey frames with depth down the rows."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from busdata.arrays import Floats, Grey
from busdata.errors import BusdataError
from busdata.media.clip import Clip
from busdata.media.pixels import Pixels, Scale, require_sane_size, to_grey

Shape = tuple[int, int, int]  # frames, rows, columns
Spacing = tuple[float | None, float | None, float | None]  # mm, in the order of a shape
Order = tuple[int, int, int]  # the stored axes that are sweep, depth and lateral

AS_STORED: Order = (0, 1, 2)
NO_SPACING: Spacing = (None, None, None)
SLAB_BYTES = 100_000_000  # held at once where frames cut across the stored ones: two passes over an ABUS volume


@dataclass(frozen=True)
class Pose:
    """Where the voxels lie, in DICOM's patient coordinates (left, posterior, superior; mm)."""

    steps: Floats  # 3×3: from one frame, row and column to the next
    corners: Floats  # frames×3: the first pixel of each frame

    @classmethod
    def regular(cls, steps: Floats, origin: Floats, frames: int) -> "Pose | None":
        if not (np.isfinite(steps).all() and np.isfinite(origin).all() and np.linalg.det(steps)):
            return None
        return cls(steps, origin + np.arange(frames)[:, None] * steps[0])


@dataclass(frozen=True)
class Stack:
    shape: Shape
    read: Callable[[], Iterator[Pixels]]  # streams the frames anew at each call
    spacing: Spacing = NO_SPACING
    pose: Pose | None = None

    def __post_init__(self) -> None:
        require_sane_size(self.shape[1], self.shape[2], self.shape[0])

    def clip(self, order: Order = AS_STORED) -> Clip:
        order = order if self.shape[0] > 1 else AS_STORED
        frames = self._greys() if order[0] == 0 else self._across(order)
        turned = (np.ascontiguousarray(frame.T if order[1] > order[2] else frame) for frame in frames)
        return Clip(turned, (self.spacing[order[1]], self.spacing[order[2]], self.spacing[order[0]]))

    def _greys(self) -> Iterator[Grey]:
        """Deep frames are read twice, so that one scale serves them all."""
        frames = self.read()
        first = next(frames)
        frames = chain([first], frames)
        if first.dtype == np.uint8 or self.shape[0] == 1:
            yield from map(to_grey, frames)
        else:
            scale = Scale.of(frames)
            yield from (to_grey(scale.apply(frame)) for frame in self.read())

    def _across(self, order: Order) -> Iterator[Grey]:
        axis, count = order[0], self.shape[order[0]]
        thickness = max(SLAB_BYTES * count // math.prod(self.shape), 1)
        slab = np.empty((min(thickness, count), self.shape[0], self.shape[3 - axis]), np.uint8)
        for start in range(0, count, thickness):
            part = slab[: count - start]
            for index, frame in enumerate(self._greys()):
                part[:, index] = (frame if axis == 1 else frame.T)[start : start + thickness]
            yield from map(np.copy, part)


def parse_axes(axes: str | None) -> Order:
    """`axes` names a volume's axes, the fastest first."""
    if axes is None:
        return AS_STORED
    names = axes.lower().replace(",", " ").split()[::-1]
    if sorted(names) != ["depth", "lateral", "sweep"]:
        raise BusdataError(
            f"The axes {axes!r} are not lateral, depth and sweep, once each. "
            "Name the file's fastest axis first, as in --axes lateral,depth,sweep."
        )
    return names.index("sweep"), names.index("depth"), names.index("lateral")


def true_spacing(lengths: Iterable[float | None], units: Iterable[float] = (1, 1, 1)) -> Spacing:
    """In mm, given the mm in each unit. Writers that know no spacing put 1 for every axis, or for a frame's two."""
    stated = [float(f"{length:.6g}") if length and 0 < length < math.inf else None for length in lengths]
    if stated[1:] == [1, 1]:
        stated = [None if length == 1 else length for length in stated]
    frame, row, column = (
        float(f"{length * unit:.6g}") if length and unit else None for length, unit in zip(stated, units, strict=True)
    )
    return frame, row, column
