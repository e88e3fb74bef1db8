"""What the search aims for: how far a part is from being a small copy of the whole."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from busdata.splits.request import TOLERANCE

Integers = NDArray[np.intp]
Reals = NDArray[np.float64]

# The charge per image of a size's miss beyond the slack, beyond one point, and beyond two, which nothing is worth.
SIZE_STEPS = np.array([0, TOLERANCE, 2 * TOLERANCE])
SIZE_COSTS = np.array([10, 100, 1e5])
LABEL_COST = 8000.0  # on the fourth power of the worst label's miss: from about 20 points it is worth a second point
STRICT_COST = 100.0  # per image of a label beyond one point: even a small fraction of one outweighs the chi-squared
EMPTY_COST = 1e12  # above any error of balance
SMALL_GROUPS = 0.25  # the quantile of the groups' sizes at which there are enough of them to trim every part

FAIR = 1 / 3  # of its due, by which a part's number of groups may be off; a quarter worsens the benchmark's labels
SCANT = 0.5  # under this fraction of its due, a part gets more groups whatever that does to the sizes
UNFAIR_COST = 100.0  # per group outside the fair range: as much as an image beyond one point
FAR_COST = 1e6  # on the chi-squared of a size's miss beyond two points, so that the parts share what cannot be avoided
OVERFULL = 4  # times as much where val or test is too large, which means that one patient fills it
SCANT_COST = 1e8  # per image of each average group that a part lacks: above any error of size
BULKY_COST = 3.0  # per bulky group outside the first part: above the chi-squared of a stratum, below a miss of size
GROUPS, BULKY = -2, -1  # the last two columns of a load


@dataclass(frozen=True)
class Quota:
    """How many groups each part should hold, so that it stands for many patients and not for a few long videos."""

    due: Reals
    fewest: Reals  # the fair range, which is sought while the sizes stay close
    most: Reals
    essential: Reals  # sought even at the cost of the sizes

    @classmethod
    def of(cls, shares: Reals, groups: int) -> Self:
        due = shares * groups
        several = np.minimum(2, due - _rounding(due))  # two, if every part can have its due with that
        spare = groups - (len(shares) - 1)  # no other part may be left empty
        leeway = np.maximum(FAIR * due, 1)

        def at_least(count: Reals) -> Reals:
            return np.asarray(np.ceil(np.maximum(count, several) - 1e-9).clip(max=spare))

        most = np.floor(due + leeway + 1e-9)
        return cls(due, fewest=at_least(due - leeway), most=most, essential=at_least(SCANT * due))

    def excess(self, groups: Reals | Integers, part: int | slice = slice(None)) -> Reals:
        """By how many groups each count lies outside the fair range."""
        return np.asarray(np.maximum(self.fewest[part] - groups, groups - self.most[part]).clip(0))

    def lack(self, groups: Reals, part: int | slice = slice(None)) -> Reals:
        """By how many groups each count falls short of the essential."""
        return np.asarray((self.essential[part] - groups).clip(0))


@dataclass(frozen=True)
class Goal:
    """The wanted count of each column in each part. Column 0 counts all samples; the next `labels` count labels.

    A load is a row of such counts, then the number of groups and that of bulky groups. `loads` are alternatives for
    one part, or by default one for each part. Sizes are always pressed to within `slack` images. A `strict` goal
    presses the labels' shares as well, and one with a `quota` the numbers of groups.
    """

    wanted: Reals
    labels: int
    slack: float
    strict: bool = False
    quota: Quota | None = None

    @classmethod
    def of(cls, wanted: Reals, labels: int, group_sizes: Reals) -> Self:
        """A goal with the slack that the groups need.

        Small groups allow sizes that are exact but for rounding. Large ones get up to a point of slack.
        """
        sizes = wanted[:, 0]
        coarseness = np.quantile(group_sizes, SMALL_GROUPS, method="lower") - 1
        one_point = TOLERANCE * sizes.sum()
        return cls(wanted, labels, slack=max(_rounding(sizes), min(coarseness, one_point)))

    def met(self, loads: Reals) -> bool:
        """Whether each part's size is within the slack, its labels within one point, and its groups within quota."""
        counts = loads[:, :GROUPS]
        excess = self._size_excess(counts, self.wanted)[:, 0] + self._label_excess(counts, self.wanted)
        return bool(excess.max() < 1e-9) and self.within_quota(loads)

    def within_quota(self, loads: Reals) -> bool:
        return self.quota is None or not self.quota.excess(loads[:, GROUPS]).any()

    def cost(self, loads: Reals, part: int | slice = slice(None)) -> Reals:
        """The cost of each load, which the search lowers."""
        counts, groups = loads[:, :GROUPS], loads[:, GROUPS]
        after_first = np.arange(len(self.wanted))[part] > 0
        cost = self._imbalance(counts, part) + BULKY_COST * after_first * loads[:, BULKY]
        if self.quota:
            wanted = self.wanted[part]
            far = self._size_excess(counts, wanted)[:, -1] ** 2 / wanted[..., 0]
            overfull = after_first & (counts[:, 0] > wanted[..., 0])
            average_group = self.wanted[:, 0].sum() / self.quota.due.sum()
            cost += FAR_COST * np.where(overfull, OVERFULL * far, far)
            cost += UNFAIR_COST * self.quota.excess(groups, part)
            cost += SCANT_COST * average_group * self.quota.lack(groups, part)
        return np.asarray(cost)

    def _imbalance(self, loads: Reals, part: int | slice) -> Reals:
        """The chi-squared, by which small strata and small parts count too, plus charges for the worst misses."""
        wanted = self.wanted[part]
        surplus = _surplus(loads, wanted)
        errors = surplus**2 / wanted
        errors[:, 0] = (loads[:, 0] - wanted[..., 0]) ** 2 / wanted[..., 0]
        worst_label = abs(surplus[:, 1 : 1 + self.labels]).max(axis=1)
        label_miss = worst_label / np.maximum(loads[:, 0], 1)
        charges = self._size_excess(loads, wanted) @ SIZE_COSTS
        charges += LABEL_COST * wanted[..., 0] * label_miss**4
        if self.strict:
            charges += STRICT_COST * self._label_excess(loads, wanted)
        return np.asarray(errors.sum(axis=1) + charges + EMPTY_COST * (loads[:, 0] == 0))

    def _size_excess(self, loads: Reals, wanted: Reals) -> Reals:
        """By how many images each size misses beyond each of the `SIZE_STEPS`, with a column for each step."""
        steps = np.maximum(SIZE_STEPS * self.wanted[:, 0].sum(), self.slack)
        return np.asarray(abs(loads[:, :1] - wanted[..., :1]) - steps).clip(0)

    def _label_excess(self, loads: Reals, wanted: Reals) -> Reals:
        """By how many images the labels of each load miss beyond one point, in all."""
        surplus = _surplus(loads, wanted)[:, 1 : 1 + self.labels]
        return np.asarray((abs(surplus) - TOLERANCE * loads[:, :1]).clip(0).sum(axis=1))


def _surplus(loads: Reals, wanted: Reals) -> Reals:
    """Each column's count less its due in a part of that size."""
    return loads - loads[:, :1] * (wanted / wanted[..., :1])


def _rounding(sizes: Reals) -> float:
    """The worst miss when the sizes are made whole as closely as they can be, keeping their sum."""
    remainders = np.sort(sizes % 1)[::-1]
    rounded_up = np.arange(len(sizes)) < round(remainders.sum())
    return float(abs(remainders - rounded_up).max())
