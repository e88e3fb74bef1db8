"""Place whole groups in parts: a random start, then exchanges between parts; again, if the goal is still missed.

Groups with equal counts are one *kind*, so a million single images are a handful of kinds. The search decides only
how many groups of each kind a part holds, in `held[kind, part]`. Which ones is drawn at random.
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
RESTARTED_GROUPS = 500_000  # in all restarts together: chance matters little when groups are many
EXCHANGES = 4000  # tried from all starts together, which bounds the search at a few seconds
LEAST_GAIN = 1e-6  # above rounding error, so that exchanges cannot cycle
LEAST_GAIN_IN_QUOTA = 0.01  # likewise, for the higher costs of a goal with a quota


class Search:
    """The search for each group's part, which is an index into `shares`.

    Args:
        group: Each sample's group, as a gapless code. So are its `dataset` and `label`.
        shares: The share of the samples that each part should hold.
        seed: Decides the result.
        fixed: Each group's part, or `MOVABLE`. The movable groups even the parts out around the others.
        bulky: The groups that go to the first part, where that costs little.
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
        self.rng = np.random.default_rng(seed)
        self.shares = shares
        self.fixed = fixed
        self.movable = fixed == MOVABLE

        labels = int(label.max()) + 1
        _, stratum = np.unique(dataset * labels + label, return_inverse=True)
        kind, self.kind_loads = _kinds(group, [np.zeros_like(group), label, dataset, stratum], bulky, self.rng)
        self.movable_kinds = kind[self.movable]
        self.fixed_loads = np.zeros((len(shares), self.kind_loads.shape[1]))
        np.add.at(self.fixed_loads, fixed[~self.movable], self.kind_loads[kind[~self.movable]])

        counts = self.kind_loads[:, :GROUPS]
        totals = np.bincount(kind) @ counts
        self.goal = Goal.of(np.outer(shares, totals), labels, group_sizes=counts[self.movable_kinds, 0])
        strata = stratum.max() + 1
        self.main_stratum = counts[:, -strata:].argmax(axis=1)
        self.restarts = min(STARTS - 1, RESTARTED_GROUPS // len(fixed))

    def by_samples(self) -> Integers:
        """Find the part of each group, such that each part has its share of the samples."""
        return self._best_parts(self._random_starts(1 + self.restarts), self.goal)

    def within(self, quota: Quota, start: Integers) -> Integers:
        """Improve on the parts `start`, so that each has its share of the groups too."""
        first = self._held(self.movable_kinds, start[self.movable])
        starts = chain([first], self._random_starts(self.restarts))
        return self._best_parts(starts, replace(self.goal, quota=quota))

    def _random_starts(self, count: int) -> Iterator[Integers]:
        """Lay each stratum's groups round a circle and cut it by the shares, so that size gives a group no odds."""
        for _ in range(count):
            order = _shuffle_within(self.main_stratum[self.movable_kinds], self.rng)
            kinds = self.movable_kinds[order]
            size = self.kind_loads[kinds, 0]
            stratum = self.main_stratum[kinds]
            totals = np.bincount(stratum, size)
            middle = (size.cumsum() - size / 2) / totals[stratum]
            rotation = self.rng.random(len(totals))[stratum]
            parts = np.searchsorted(self.shares.cumsum()[:-1], (middle + rotation) % 1)
            for empty in np.setdiff1d(range(len(self.shares)), parts):
                in_fullest = np.flatnonzero(parts == np.bincount(parts).argmax())
                parts[self.rng.choice(in_fullest)] = empty
            yield self._held(kinds, parts)

    def _held(self, kinds: Integers, parts: Integers) -> Integers:
        held = np.zeros((len(self.kind_loads), len(self.shares)), np.intp)
        np.add.at(held, (kinds, parts), 1)
        return held

    def _best_parts(self, starts: Iterable[Integers], goal: Goal) -> Integers:
        """Find how many groups of each kind the parts should hold, and then draw which ones."""
        held = _Exchanges(self.kind_loads, self.fixed_loads, self.rng).best(starts, goal)
        groups_by_kind = np.flatnonzero(self.movable)[_shuffle_within(self.movable_kinds, self.rng)]
        _, part_of_cell = np.indices(held.shape)
        parts = self.fixed.copy()
        parts[groups_by_kind] = np.repeat(part_of_cell, held.ravel())
        return parts


def _kinds(group: Integers, codes: list[Integers], bulky: Flags, rng: np.random.Generator) -> tuple[Integers, Reals]:
    """Each group's kind, and each kind's load: its number of samples under every value of each of the `codes`."""
    from scipy.sparse import coo_array, hstack

    ones = np.ones(len(group))
    counts = hstack([coo_array((ones, (group, code))) for code in codes], format="csr")
    signature = counts @ rng.random(counts.shape[1])  # equal only where the counts are
    _, first, kind = np.unique(np.where(bulky, -signature, signature), return_index=True, return_inverse=True)
    return kind, np.column_stack([counts[first].toarray(), np.ones(len(first)), bulky[first]])


def _shuffle_within(key: Integers, rng: np.random.Generator) -> Integers:
    """An order that sorts by `key` and breaks ties at random."""
    return np.argsort(key + rng.random(len(key)) / 2, kind="stable")


@dataclass
class _Exchanges:
    """Moves groups between two parts at a time, within one budget for all starts."""

    kind_loads: Reals
    fixed_loads: Reals  # each part's load from the groups that may not move
    rng: np.random.Generator
    left: int = EXCHANGES

    def best(self, starts: Iterable[Integers], goal: Goal) -> Integers:
        """Improve each start in turn. Return the first that meets the goal, or else the one that comes closest."""
        tried = []
        for held in starts:
            loads = self._improve(held, goal)
            if goal.met(loads):
                return held
            if goal.within_quota(loads):
                # Pressing the labels may sacrifice one part to the others, so it counts only when it fully succeeds.
                pressed = held.copy()
                pressed_loads = self._improve(pressed, replace(goal, strict=True))
                if goal.met(pressed_loads):
                    return pressed
            tried.append((goal.cost(loads).sum(), held))
            if not self.left:
                break
        _, closest = min(tried, key=itemgetter(0))
        return closest

    def _improve(self, held: Integers, goal: Goal) -> Reals:
        """Change `held` until no two parts gain by an exchange, and return the parts' loads."""
        loads = self.fixed_loads + held.T @ self.kind_loads
        parts = held.shape[1]
        pairs = parts * (parts - 1) // 2
        turn = failures = 0
        while failures < pairs and self.left:
            gap, first = divmod(turn % pairs, parts)
            second = (first + gap + 1) % parts
            gained = self._exchange(held, loads, goal, first, second)
            failures = 0 if gained else failures + 1
            turn += 1
            self.left -= 1
        return loads

    def _exchange(self, held: Integers, loads: Reals, goal: Goal, first: int, second: int) -> bool:
        """Find the best exchange of one or two groups between two parts, and make it as often as it pays."""

        def costs(flows: Reals) -> Reals:
            return goal.cost(loads[first] - flows, first) + goal.cost(loads[second] + flows, second)

        # A move sends one group to the second part (+1) or back (-1). Move 0 does nothing.
        given = self._offer(held[:, first])
        taken = self._offer(held[:, second])
        kinds = np.concatenate([[0], given, taken])
        signs = np.repeat([0, 1, -1], [1, len(given), len(taken)])
        stock = np.concatenate([[2 * held.sum()], held[given, first], held[taken, second]])
        move_flows = signs[:, None] * self.kind_loads[kinds]

        # An exchange is two moves, and `possible` says how often each exchange can be made.
        possible = np.triu(np.minimum.outer(stock, stock))
        np.fill_diagonal(possible, stock // 2)
        one_move, other_move = np.nonzero(possible)
        flows = move_flows[one_move] + move_flows[other_move]
        cost_after = costs(flows)
        best = cost_after.argmin()
        least_gain = LEAST_GAIN_IN_QUOTA if goal.quota else LEAST_GAIN
        if cost_after[best] > cost_after[0] - least_gain:
            return False

        moves = one_move[best], other_move[best]
        repeats = 2 ** np.arange(int(possible[moves]).bit_length())
        times = repeats[costs(np.outer(repeats, flows[best])).argmin()]
        for move in moves:
            held[kinds[move], first] -= times * signs[move]
            held[kinds[move], second] += times * signs[move]
        loads[first] -= times * flows[best]
        loads[second] += times * flows[best]
        return True

    def _offer(self, held: Integers) -> Integers:
        """Draw some of the kinds that a part holds."""
        present = np.flatnonzero(held)
        return self.rng.choice(present, min(len(present), CANDIDATES), replace=False)
