"""Intervals and a paired test in which a split group is one observation, as its samples are not independent."""

from itertools import product

import numpy as np

from busdata.arrays import Floats

SEED = 0
RESAMPLES = 2_000
SWAPS = 10_000  # with so few groups that there are fewer ways to swap them, all are tried
AT_ONCE = 100  # rows of random numbers, each as long as there are groups
TAILS = (2.5, 97.5)
ROUNDING = 1e-12
FEW_GROUPS = 20  # with fewer, a resampled interval is known to be too narrow
TOO_FEW = f"With fewer than {FEW_GROUPS} split groups, the intervals are too narrow."

Sums = tuple[Floats, Floats]  # of numerators and of denominators: groups × metrics


def ratios(sums: Sums) -> Floats:
    return _divided(sums[0].sum(0), sums[1].sum(0))


def resampled(sums: Sums) -> Floats:
    """Draw resamples × metrics. The draws depend only on the number of groups, so two models' are paired."""
    count = len(sums[0])
    random = np.random.default_rng(SEED)
    draws = []
    for _ in range(RESAMPLES // AT_ONCE):
        drawn = random.integers(count, size=(AT_ONCE, count)) + count * np.arange(AT_ONCE)[:, None]
        weights = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)
        draws.append(_divided(weights @ sums[0], weights @ sums[1]))
    return np.concatenate(draws)


def interval(draws: Floats, denominators: Floats) -> tuple[float | None, float | None]:
    """Find the interval of one metric's draws. A single group tells nothing of the spread."""
    if np.count_nonzero(denominators) < 2:
        return None, None
    low, high = np.percentile(draws[np.isfinite(draws)], TAILS)
    return float(low), float(high)


def p_values(first: Sums, second: Sums) -> Floats:
    """Find how often the difference is as large, either way, when two models' results swap in random groups."""
    count = len(first[0])
    observed = np.abs(ratios(second) - ratios(first))
    numerator_gaps, denominator_gaps = second[0] - first[0], second[1] - first[1]

    def as_large(swapped: Floats) -> Floats:
        numerators, denominators = swapped @ numerator_gaps, swapped @ denominator_gaps
        a = _divided(first[0].sum(0) + numerators, first[1].sum(0) + denominators)
        b = _divided(second[0].sum(0) - numerators, second[1].sum(0) - denominators)
        return np.asarray(np.count_nonzero(~(np.abs(b - a) < observed - ROUNDING), axis=0))

    if 2**count <= SWAPS:
        return np.asarray(as_large(np.array(list(product((0.0, 1.0), repeat=count)))) / 2**count)
    random = np.random.default_rng(SEED)
    swaps = (random.integers(2, size=(AT_ONCE, count)).astype(float) for _ in range(SWAPS // AT_ONCE))
    return np.asarray((1 + sum(map(as_large, swaps))) / (1 + SWAPS))


def _divided(numerators: Floats, denominators: Floats) -> Floats:
    return np.asarray(numerators / np.where(denominators > 0, denominators, np.nan))
