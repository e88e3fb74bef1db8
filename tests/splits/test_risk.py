from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from busdata.splits.risk import random_leak


def leaked(groups, test):
    return np.isin(groups[test], np.delete(groups, test)).mean()


def test_equals_the_mean_over_every_possible_split():
    groups = np.array([0, 0, 0, 0, 1, 1, 1, 2, 2, 3, 3, 4, 5, 6])
    expected = np.mean([leaked(groups, list(test)) for test in combinations(range(14), 3)])
    assert random_leak(pd.Series(groups, dtype="Int64")) == pytest.approx(expected)


def test_agrees_with_simulation():
    rng = np.random.default_rng(0)
    groups = rng.integers(0, 600, 400)
    simulated = np.mean([leaked(groups, rng.permutation(400)[:80]) for _ in range(2000)])
    assert random_leak(pd.Series(groups)) == pytest.approx(simulated, abs=0.005)


@pytest.mark.parametrize(("groups", "share"), [([], 0), ([7], 0), (range(50), 0), ([3] * 50, 1), ([None] * 5, 0)])
def test_extremes(groups, share):
    assert random_leak(pd.Series(groups, dtype="Int64")) == share
