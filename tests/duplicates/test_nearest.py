import numpy as np

from busdata.duplicates import nearest
from busdata.duplicates.nearest import NOBODY, Index


def unit_vectors(values):
    return np.rint(127 * values / np.linalg.norm(values, axis=1, keepdims=True)).astype(np.int8)


def test_a_small_search_is_exact_and_skips_the_owner():
    vectors, owners = unit_vectors(np.random.default_rng(0).normal(size=(300, 32))), np.arange(300) // 10
    products = np.where(owners[:, None] == owners, NOBODY, vectors.astype(int) @ vectors.T)
    rows, found = Index(vectors).nearest(np.arange(300), owners, 3)
    assert (np.sort(found) == np.sort(products)[:, -3:]).all()
    assert (np.take_along_axis(products, rows, 1) == found).all()


def test_a_search_over_two_levels_finds_noisy_twins(monkeypatch):
    monkeypatch.setattr(nearest, "MOST_CELLS", 32)
    rng = np.random.default_rng(0)
    originals = rng.normal(size=(15_000, 32))
    vectors = unit_vectors(np.vstack([originals, originals + rng.normal(0, 0.3, originals.shape)]))
    rows, _ = Index(vectors).nearest(np.arange(2000), np.arange(30_000), 2)
    assert np.mean(rows[:, -1] == np.arange(15_000, 17_000)) > 0.9


def test_equal_vectors_end_the_splitting():
    _, products = Index(np.full((9000, 32), 22, np.int8)).nearest(np.arange(50), np.arange(9000), 2)
    assert (products == 32 * 22 * 22).all()
