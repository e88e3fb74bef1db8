"""How far a part is from being a small copy of the whole."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from busdata.splits.request import TOLERANCE

Integers = NDArray[np.intp]
Reals = NDArray[np.float64]

EXCESS_COST = 100.0  # per image beyond the tolerance: even a small fraction of one outweighs the chi-squared
EMPTY_COST = 1e9  # above any error of balance


@dataclass(frozen=True)
class Goal:
    """The wanted count of each column in each part. Column 0 counts all samples; the next `labels` count labels.

    A load is a row of such counts. `loads` are alternatives for one part, or by default one for each part.
    Sizes are always pressed to within one point. A `strict` goal presses the labels' shares as well.
    """

    wanted: Reals
    labels: int
    strict: bool = False

    def met(self, loads: Reals) -> bool:
        """Whether every part's size, and every label's share of every part, is within one point."""
        excess = self._size_excess(loads, self.wanted) + self._label_excess(loads, self.wanted)
        return bool(excess.max() < 1e-9)

    def cost(self, loads: Reals, part: int | slice = slice(None)) -> Reals:
        """Chi-squared, so that small strata and small parts count too, and a charge beyond the tolerance."""
        wanted = self.wanted[part]
        errors = _surplus(loads, wanted) ** 2 / wanted
        errors[:, 0] = (loads[:, 0] - wanted[..., 0]) ** 2 / wanted[..., 0]
        excess = self._size_excess(loads, wanted) + (self._label_excess(loads, wanted) if self.strict else 0)
        return np.asarray(errors.sum(axis=1) + EXCESS_COST * excess + EMPTY_COST * (loads[:, 0] == 0))

    def _size_excess(self, loads: Reals, wanted: Reals) -> Reals:
        return np.asarray(abs(loads[:, 0] - wanted[..., 0]) - TOLERANCE * self.wanted[:, 0].sum()).clip(0)

    def _label_excess(self, loads: Reals, wanted: Reals) -> Reals:
        surplus = _surplus(loads, wanted)[:, 1 : 1 + self.labels]
        return np.asarray((abs(surplus) - TOLERANCE * loads[:, :1]).clip(0).sum(axis=1))


def _surplus(loads: Reals, wanted: Reals) -> Reals:
    """Each column's count less its due in a part of that size."""
    return loads - loads[:, :1] * (wanted / wanted[..., :1])
