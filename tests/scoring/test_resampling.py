import numpy as np
import pytest
from scipy.stats import permutation_test

from busdata.scoring.resampling import p_values


def means(values):
    return np.array(values, float)[:, None], np.ones((len(values), 1))


def test_five_wins_in_five_groups_have_two_chances_in_32():
    assert p_values(means([0.1] * 5), means([0.2, 0.3, 0.4, 0.5, 0.6])) == [2 / 32]
    assert p_values(means([0.1] * 5), means([0.1] * 5)) == [1]


@pytest.mark.parametrize(("count", "tolerance"), [(10, 1e-9), (60, 0.02)])
def test_it_agrees_with_scipy(count, tolerance):
    a, b = np.random.default_rng(1).random((2, count))
    expected = permutation_test((a, b + 0.1), lambda a, b, axis: (a - b).mean(axis), permutation_type="samples", rng=0)
    assert p_values(means(a), means(b + 0.1))[0] == pytest.approx(expected.pvalue, abs=tolerance)
