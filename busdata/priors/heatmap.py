"""Count lesions on one grid, which frames of every size are stretched to fill."""

import numpy as np

from busdata.arrays import Integers
from busdata.priors.lesions import Lesion, spread, union
from busdata.priors.record import Stretch
from busdata.priors.rectangle import Rectangle


class Tally:
    """A lesion counts in every cell that one of its pixels overlaps: once for each frame, or once `per_volume`."""

    def __init__(self, height: int, width: int, per_volume: bool) -> None:
        self.height, self.width, self.per_volume = height, width, per_volume
        self._changes = np.zeros(height * width + 1, np.int64)  # of the count, from one cell to the next
        self._names: list[str] = []
        self._reaches: list[list[int]] = []  # of each lesion: -top, -left, bottom and right, so that more is further
        self._furthest: list[list[str]] = []  # the frames in which it reaches those

    def add(self, lesion: Lesion) -> None:
        top, bottom = _cells(lesion.row, lesion.row + 1, lesion.height, self.height)
        left, right = _cells(lesion.left, lesion.right, lesion.width, self.width)
        run, row = spread(top, bottom)
        cells = self.height * self.width
        layer = 0 if self.per_volume else lesion.frame[run] * (cells + 1)  # keeps frames apart in the union
        starts, ends = union(layer + row * self.width + left[run], layer + row * self.width + right[run])
        np.add.at(self._changes, starts % (cells + 1), 1)
        np.add.at(self._changes, ends % (cells + 1), -1)

        reach = np.array([-top, -left, bottom, right])
        self._names.append(lesion.name)
        self._reaches.append(reach.max(axis=1).tolist())
        self._furthest.append([lesion.sample_ids[frame] for frame in lesion.frame[reach.argmax(axis=1)]])

    @property
    def lesions(self) -> int:
        return len(self._names)

    def counts(self) -> Integers:
        return np.cumsum(self._changes[:-1]).reshape(self.height, self.width)

    def stretch(self) -> Stretch | None:
        """None if the suspicious rectangle would be the same without any one lesion."""
        reaches = np.array(self._reaches)
        if len(reaches) < 2:
            return None
        others = {int(at): np.delete(reaches, at, axis=0).max(axis=0) for at in reaches.argmax(axis=0)}
        lesion = min(others, key=lambda at: self._rectangle(others[at]).area)
        beyond = (reaches[lesion] - others[lesion]) / ([self.height, self.width] * 2)
        if beyond.max() <= 0:
            return None
        return Stretch(self._names[lesion], self._furthest[lesion][beyond.argmax()], self._rectangle(others[lesion]))

    def _rectangle(self, reach: Integers) -> Rectangle:
        return Rectangle(*(np.abs(reach) / ([self.height, self.width] * 2)).tolist())


def _cells(start: Integers, end: Integers, length: Integers, cells: int) -> tuple[Integers, Integers]:
    """The cells that pixels overlap, in whole numbers and so exactly."""
    return start * cells // length, -(-end * cells // length)
