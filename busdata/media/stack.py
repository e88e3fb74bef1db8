"""A file's frames as they are stored, and how they become 8-bit frames with depth down the rows."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from busdata.arrays import Floats, Grey
from busdata.errors import BusdataError
from busdata.media.pixels import Pixels, Scale, require_sane_size, to_grey, to_picture

Shape = tuple[int, int, int]  # frames, rows, columns
StackSpacing = tuple[float | None, float | None, float | None]  # mm between frames, rows and columns, as in a Shape
ClipSpacing = tuple[float | None, float | None, float | None]  # mm between rows, columns and frames, as in the tables
Order = tuple[int, int, int]  # the stored axes that are sweep, depth and lateral

AS_STORED: Order = (0, 1, 2)
NO_SPACING = (None, None, None)
SLAB_BYTES = 100_000_000  # held at once where frames cut across the stored ones: two passes over an ABUS volume


@dataclass(frozen=True)
class Clip:
    """The frames of a still, a video or a volume, as every format gives them. Rows are depth, columns lateral."""

    pictures: Iterator[Pixels]  # in 8 bits, decoded as they are asked for; may raise Unreadable at any of them
    spacing: ClipSpacing = NO_SPACING

    @property
    def frames(self) -> Iterator[Grey]:
        """The pictures in grey, which is how they are hashed, exported and trained on."""
        return map(to_grey, self.pictures)


@dataclass(frozen=True)
class Pose:
    """Where the voxels lie, in DICOM's patient coordinates (left, posterior, superior; mm)."""

    steps: Floats  # 3×3: from one frame, row and column to the next
    corners: Floats  # frames×3: the first pixel of each frame

    @classmethod
    def regular(cls, steps: Floats, origin: Floats, frames: int) -> "Pose | None":
        """The pose of evenly spaced frames, or None if the numbers describe no grid."""
        if not (np.isfinite(steps).all() and np.isfinite(origin).all() and np.linalg.det(steps)):
            return None
        return cls(steps, origin + np.arange(frames)[:, None] * steps[0])


@dataclass(frozen=True)
class Stack:
    """A file's frames as they are stored, in any depth and colour."""

    shape: Shape
    read: Callable[[], Iterator[Pixels]]  # streams the frames anew at each call
    spacing: StackSpacing = NO_SPACING
    pose: Pose | None = None

    def __post_init__(self) -> None:
        require_sane_size(self.shape[1], self.shape[2], self.shape[0])

    def clip(self, order: Order = AS_STORED) -> Clip:
        """Cut the stack into frames along the axes that `order` names."""
        if self.shape[0] == 1:
            order = AS_STORED
        sweep, depth, lateral = order
        frames = self._pictures() if sweep == 0 else self._across(sweep)
        if depth > lateral:
            frames = (frame.swapaxes(0, 1) for frame in frames)
        spacing = self.spacing[depth], self.spacing[lateral], self.spacing[sweep]
        return Clip(map(np.ascontiguousarray, frames), spacing)

    def _pictures(self) -> Iterator[Pixels]:
        """Yield the stored frames in 8 bits. Deep frames are read twice, so that one scale serves them all."""
        frames = self.read()
        first = next(frames)
        frames = chain([first], frames)
        if first.dtype == np.uint8 or self.shape[0] == 1:
            yield from map(to_picture, frames)
        else:
            scale = Scale.of(frames)
            for frame in self.read():
                yield to_picture(scale.apply(frame))

    def _across(self, axis: int) -> Iterator[Grey]:
        """Yield the frames along `axis`, which cut across the stored ones, reading the file once for each slab."""
        count = self.shape[axis]
        thickness = max(SLAB_BYTES * count // math.prod(self.shape), 1)
        slab = np.empty((min(thickness, count), self.shape[0], self.shape[3 - axis]), np.uint8)
        for start in range(0, count, thickness):
            part = slab[: count - start]
            for index, frame in enumerate(map(to_grey, self._pictures())):
                lines = frame if axis == 1 else frame.T
                part[:, index] = lines[start : start + thickness]
            yield from map(np.copy, part)


def reordered(shape: Shape, order: Order) -> Shape:
    return shape[order[0]], shape[order[1]], shape[order[2]]


def parse_axes(axes: str | None) -> Order:
    """Parse --axes, which names a volume's axes, the fastest first."""
    if axes is None:
        return AS_STORED
    names = axes.lower().replace(",", " ").split()[::-1]
    if sorted(names) != ["depth", "lateral", "sweep"]:
        raise BusdataError(
            f"The axes {axes!r} are not lateral, depth and sweep, once each. "
            "Name the file's fastest axis first, as in --axes lateral,depth,sweep."
        )
    return names.index("sweep"), names.index("depth"), names.index("lateral")


def true_spacing(lengths: Iterable[float | None], units: Iterable[float] = (1, 1, 1)) -> StackSpacing:
    """Convert stated lengths to mm, given the mm in each unit, and drop those that mean nothing.

    Writers that know no spacing put 1 for every axis, or for a frame's two.
    """
    stated: list[float | None] = []
    for length in lengths:
        stated.append(_rounded(length) if length and 0 < length < math.inf else None)
    if stated[1:] == [1, 1]:
        stated = [None if length == 1 else length for length in stated]
    millimetres = []
    for length, unit in zip(stated, units, strict=True):
        millimetres.append(_rounded(length * unit) if length and unit else None)
    frame, row, column = millimetres
    return frame, row, column


def _rounded(length: float) -> float:
    return float(f"{length:.6g}")
