"""A region as fractions of the frame, so that it fits a frame or a feature map of any size."""

from dataclasses import dataclass

import numpy as np

from busdata.arrays import Floats, Integers, Mask

DIGITS = 9  # of a position in pixels; beyond them is rounding error, by which 29 / 100 * 100 would floor to 28


@dataclass(frozen=True)
class Rectangle:
    """A region's edges, as fractions of the frame. The bottom and the right are exclusive."""

    top: float
    left: float
    bottom: float
    right: float

    @classmethod
    def around(cls, region: Mask) -> "Rectangle":
        """Make the smallest rectangle that holds the region."""
        rows = np.flatnonzero(region.any(axis=1)).tolist()
        columns = np.flatnonzero(region.any(axis=0)).tolist()
        height, width = region.shape
        return cls(rows[0] / height, columns[0] / width, (rows[-1] + 1) / height, (columns[-1] + 1) / width)

    @property
    def area(self) -> float:
        return (self.bottom - self.top) * (self.right - self.left)

    @property
    def extent(self) -> str:
        """Its height by its width, such as 0.24×0.96."""
        return f"{self.bottom - self.top:.2f}×{self.right - self.left:.2f}"

    def slices(self, height: int, width: int) -> tuple[slice, slice]:
        """Give the rows and columns that it touches in a frame of this size; at least one of each."""
        top, bottom = pixel_range(self.top, self.bottom, height)
        left, right = pixel_range(self.left, self.right, width)
        return slice(int(top), int(bottom)), slice(int(left), int(right))


def pixel_range(start: float | Floats, end: float | Floats, length: int | Integers) -> tuple[Integers, Integers]:
    """Give the pixels that the interval between two fractions touches: its start is floored and its end ceiled."""
    first = np.floor(np.round(start * length, DIGITS))
    last = np.ceil(np.round(end * length, DIGITS))
    return first.astype(np.int64), last.astype(np.int64)
