"""How far a part is from being a small copy of the whole."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from busdata.splits.request import TOLERANCE

Integers = NDArray[np.intp]
Reals = NDArray[np.float64]

# The charge per image of a size's miss beyond the slack, beyond one point, and beyond two, which nothing is worth.
SIZE_STEPS, SIZE_COSTS = np.array([0, TOLERANCE, 2 * TOLERANCE]), np.array([10, 100, 1e5])
LABEL_COST = 8000.0  # on the fourth power of the worst label's miss: from about 20 points it is worth a second point
STRICT_COST = 100.0  # per image of a label beyond one point: even a small fraction of one outweighs the chi-squared
EMPTY_COST = 1e12  # above any error of balance
SMALL_GROUPS = 0.25  # the quantile of the groups' sizes at which there are enough of them to trim every part


@dataclass(frozen=True)
class Goal:
    """The wanted count of each column in each part. Column 0 counts all samples; the next `labels` count labels.

    A load is a row of such counts. `loads` are alternatives for one part, or by default one for each part.
    Sizes are always pressed to within `slack` images. A `strict` goal presses the labels' shares as well.
    """

    wanted: Reals
    labels: int
    slack: float
    strict: bool = False

    @classmethod
    def of(cls, wanted: Reals, labels: int, group_sizes: Reals) -> Self:
        """Small groups allow sizes that are exact but for rounding. Large ones get up to a point of slack."""
        sizes = wanted[:, 0]
        coarseness = np.quantile(group_sizes, SMALL_GROUPS, method="lower") - 1
        return cls(wanted, labels, max(_rounding(sizes), min(coarseness, TOLERANCE * sizes.sum())))

    def met(self, loads: Reals) -> bool:
        """Whether every part's size is within the slack, and every label's share of every part within one point."""
        excess = self._size_excess(loads, self.wanted)[:, 0] + self._label_excess(loads, self.wanted)
        return bool(excess.max() < 1e-9)

    def cost(self, loads: Reals, part: int | slice = slice(None)) -> Reals:
        """Chi-squared, so that small strata and small parts count too, and charges for the worst misses."""
        wanted = self.wanted[part]
        surplus = _surplus(loads, wanted)
        errors = surplus**2 / wanted
        errors[:, 0] = (loads[:, 0] - wanted[..., 0]) ** 2 / wanted[..., 0]
        label_miss = abs(surplus[:, 1 : 1 + self.labels]).max(axis=1) / np.maximum(loads[:, 0], 1)
        charges = self._size_excess(loads, wanted) @ SIZE_COSTS + LABEL_COST * wanted[..., 0] * label_miss**4
        if self.strict:
            charges += STRICT_COST * self._label_excess(loads, wanted)
        return np.asarray(errors.sum(axis=1) + charges + EMPTY_COST * (loads[:, 0] == 0))

    def _size_excess(self, loads: Reals, wanted: Reals) -> Reals:
        """A column for each step."""
        steps = np.maximum(SIZE_STEPS * self.wanted[:, 0].sum(), self.slack)
        return np.asarray(abs(loads[:, :1] - wanted[..., :1]) - steps).clip(0)

    def _label_excess(self, loads: Reals, wanted: Reals) -> Reals:
        surplus = _surplus(loads, wanted)[:, 1 : 1 + self.labels]
        return np.asarray((abs(surplus) - TOLERANCE * loads[:, :1]).clip(0).sum(axis=1))


def _surplus(loads: Reals, wanted: Reals) -> Reals:
    """Each column's count less its due in a part of that size."""
    return loads - loads[:, :1] * (wanted / wanted[..., :1])


def _rounding(sizes: Reals) -> float:
    """The worst miss when the sizes are made whole as closely as they can be, keeping their sum."""
    remainders = np.sort(sizes % 1)[::-1]
    return float(abs(remainders - (np.arange(len(sizes)) < round(remainders.sum()))).max())
