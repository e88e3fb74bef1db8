"""Placing whole groups in parts: a random deal, then exchanges between parts; again, if the request is still missed.

Groups with equal counts are one *kind*, so a million single images are a handful of kinds. The search decides only
how many groups of each kind a part holds. Which ones is drawn at random.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from operator import itemgetter

import numpy as np

from busdata.splits.assignment import Flags
from busdata.splits.goal import GROUPS, Goal, Integers, Quota, Reals

MOVABLE = -1
CANDIDATES = 24  # kinds that each part offers in one exchange; the work grows with the square
STARTS = 20  # more hardly improve 38 patients in 5 folds
RESTARTED_GROUPS = 500_000  # in all further deals together: chance matters little when groups are many
EXCHANGES = 4000  # tried in all deals together, which bounds the search at a few seconds
LEAST_GAIN = 1e-6  # above rounding error, so that exchanges cannot cycle
LEAST_GAIN_IN_QUOTA = 0.01  # likewise, for the higher costs of a goal with a quota


class Placement:
    """Each sample's group, dataset and label are gapless codes, and a part is an index into `shares`.

    A group whose `fixed` part is not `FREE` stays there, and the others even the parts out around it.
    A `bulky` group goes to the first part, where that costs little.
    """

    def __init__(
        self,
        group: Integers,
        dataset: Integers,
        label: Integers,
        shares: Reals,
        seed: int,
        fixed: Integers,
        bulky: Flags,
    ) -> None:
        self.rng, self.shares, self.fixed = np.random.default_rng(seed), shares, fixed
        stratum = np.unique(dataset * (label.max() + 1) + label, return_inverse=True)[1]
        kind, self.counts = _kinds(group, [np.zeros_like(group), label, dataset, stratum], bulky, self.rng)
        self.free = fixed == MOVABLE
        self.free_kind = kind[self.free]
        self.settled = np.zeros((len(shares), self.counts.shape[1]))
        np.add.at(self.settled, fixed[~self.free], self.counts[kind[~self.free]])
        samples = self.counts[:, :GROUPS]
        wanted = np.outer(shares, np.bincount(kind) @ samples)
        self.goal = Goal.of(wanted, int(label.max()) + 1, samples[self.free_kind, 0])
        self.main_stratum = samples[:, -(stratum.max() + 1) :].argmax(axis=1)

    def by_samples(self) -> Integers:
        """The part of each group, such that each part has its share of the samples."""
        return self._search(self._random_starts(first=True), self.goal)

    def within(self, quota: Quota, start: Integers) -> Integers:
        """Improve on the parts `start`, so that each has its share of the groups too."""
        held = np.zeros((len(self.counts), len(self.shares)), np.intp)
        np.add.at(held, (self.free_kind, start[self.free]), 1)
        return self._search(chain([held], self._random_starts(first=False)), replace(self.goal, quota=quota))

    def _random_starts(self, first: bool) -> Iterator[Integers]:
        """The further deals that the search may try, after the `first` if it has none to start from."""
        further = min(STARTS - 1, RESTARTED_GROUPS // len(self.fixed))
        for _ in range(further + 1 if first else further):
            yield _random_start(self.free_kind, self.counts[:, 0], self.main_stratum, self.shares, self.rng)

    def _search(self, starts: Iterable[Integers], goal: Goal) -> Integers:
        held = Search(self.counts, self.settled, self.rng).best(starts, goal)
        by_kind = np.flatnonzero(self.free)[_shuffle_within(self.free_kind, self.rng)]
        parts = self.fixed.copy()
        parts[by_kind] = np.repeat(np.indices(held.shape)[1], held.ravel())
        return parts


def _kinds(group: Integers, codes: list[Integers], bulky: Flags, rng: np.random.Generator) -> tuple[Integers, Reals]:
    """Each group's kind, and each kind's load: its number of samples under every value of each of the `codes`."""
    from scipy.sparse import coo_array, hstack

    ones = np.ones(len(group))
    counts = hstack([coo_array((ones, (group, code))) for code in codes], format="csr")
    signature = counts @ rng.random(counts.shape[1])
    _, first, kind = np.unique(np.where(bulky, -signature, signature), return_index=True, return_inverse=True)
    return kind, np.column_stack([counts[first].toarray(), np.ones(len(first)), bulky[first]])


def _shuffle_within(key: Integers, rng: np.random.Generator) -> Integers:
    """An order that sorts by `key` and breaks ties at random."""
    return np.argsort(key + rng.random(len(key)) / 2, kind="stable")


def _random_start(kind: Integers, sizes: Reals, strata: Integers, shares: Reals, rng: np.random.Generator) -> Integers:
    """Lay each stratum's groups round a circle and cut it by the shares: a group's odds do not depend on its size."""
    held = np.zeros((len(sizes), len(shares)), np.intp)
    kind = kind[_shuffle_within(strata[kind], rng)]
    size, stratum = sizes[kind], strata[kind]
    totals = np.bincount(stratum, size)
    angle = ((size.cumsum() - size / 2) / totals[stratum] + rng.random(len(totals))[stratum]) % 1
    parts = np.searchsorted(shares.cumsum()[:-1], angle)
    for empty in np.setdiff1d(range(len(shares)), parts):
        parts[rng.choice(np.flatnonzero(parts == np.bincount(parts).argmax()))] = empty
    np.add.at(held, (kind, parts), 1)
    return held


@dataclass
class Search:
    """`counts` has a row for each kind. `held[kind, part]` is how many groups of a kind are in a part."""

    counts: Reals
    settled: Reals  # each part's load from the groups that may not move
    rng: np.random.Generator
    exchanges_left: int = EXCHANGES

    def best(self, starts: Iterable[Integers], goal: Goal) -> Integers:
        """The first deal that can be made to meet the goal, or else the one that comes closest."""
        tried = []
        for held in starts:
            loads = self._improve(held, goal)
            if goal.met(loads):
                return held
            # Pressing the labels may sacrifice one part to the others, so it counts only when it fully succeeds.
            pressed = held.copy()
            if goal.within_quota(loads) and goal.met(self._improve(pressed, replace(goal, strict=True))):
                return pressed
            tried.append((goal.cost(loads).sum(), held))
            if not self.exchanges_left:
                break
        return min(tried, key=itemgetter(0))[1]

    def _improve(self, held: Integers, goal: Goal) -> Reals:
        """Change `held` until no two parts gain by an exchange, and return the parts' loads."""
        loads, parts = self.settled + held.T @ self.counts, held.shape[1]
        pairs = parts * (parts - 1) // 2
        turn = failures = 0
        while failures < pairs and self.exchanges_left:
            gap, first = divmod(turn % pairs, parts)
            failures = 0 if self._exchange(held, loads, goal, first, (first + gap + 1) % parts) else failures + 1
            turn += 1
            self.exchanges_left -= 1
        return loads

    def _exchange(self, held: Integers, loads: Reals, goal: Goal, p: int, q: int) -> bool:
        """Find the best move of one or two groups between parts p and q, and make it as often as it pays."""

        def costs(flows: Reals) -> Reals:
            return goal.cost(loads[p] - flows, p) + goal.cost(loads[q] + flows, q)

        given, taken = self._offer(held[:, p]), self._offer(held[:, q])
        kinds = np.concatenate([[0], given, taken])  # the first moves nothing
        signs = np.repeat([0, 1, -1], [1, len(given), len(taken)])
        stock = np.concatenate([[2 * held.sum()], held[given, p], held[taken, q]])
        possible = np.triu(np.minimum.outer(stock, stock))
        np.fill_diagonal(possible, stock // 2)
        i, j = np.nonzero(possible)
        single = signs[:, None] * self.counts[kinds]
        flows = single[i] + single[j]
        after = costs(flows)
        best = after.argmin()
        if after[best] > after[0] - (LEAST_GAIN_IN_QUOTA if goal.quota else LEAST_GAIN):
            return False
        repeats = 2 ** np.arange(int(possible[i[best], j[best]]).bit_length())
        times = repeats[costs(np.outer(repeats, flows[best])).argmin()]
        for move in (i[best], j[best]):
            held[kinds[move], [p, q]] += times * signs[move] * np.array([-1, 1])
        loads[[p, q]] += np.outer([-times, times], flows[best])
        return True

    def _offer(self, held: Integers) -> Integers:
        present = np.flatnonzero(held)
        return self.rng.choice(present, min(len(present), CANDIDATES), replace=False)
