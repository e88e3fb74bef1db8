import numpy as np

from busdata.duplicates import cells, nearest
from busdata.duplicates.cells import NOBODY, Cells
from busdata.duplicates.nearest import Index, parted


def unit_vectors(values):
    return np.rint(127 * values / np.linalg.norm(values, axis=1, keepdims=True)).astype(np.int8)


def search(vectors, queries, owners, count):
    return parted(Index(vectors, Cells(*vectors.shape)).nearest(np.arange(queries), owners, count))


def test_a_small_search_is_exact_and_skips_the_owner():
    vectors, owners = unit_vectors(np.random.default_rng(0).normal(size=(300, 32))), np.arange(300) // 10
    products = np.where(owners[:, None] == owners, NOBODY, vectors.astype(int) @ vectors.T)
    rows, found = search(vectors, 300, owners, 3)
    assert (found == np.sort(products)[:, -3:]).all()
    assert (np.take_along_axis(products, rows, 1) == found).all()


def test_a_search_in_fine_cells_finds_noisy_twins(monkeypatch):
    monkeypatch.setattr(cells, "COARSE", 32)
    monkeypatch.setattr(cells, "FINE_CELL", 256)
    rng = np.random.default_rng(0)
    originals = rng.normal(size=(15_000, 32))
    vectors = unit_vectors(np.vstack([originals, originals + rng.normal(0, 0.3, originals.shape)]))
    rows, _ = search(vectors, 2000, np.arange(30_000), 2)
    assert Cells(*vectors.shape).count == 128
    assert np.mean(rows[:, -1] == np.arange(15_000, 17_000)) > 0.85


def test_a_few_of_a_crowd_stand_for_it_all():
    vectors = np.full((9000, 32), 22, np.int8)
    assert Index(vectors, Cells(*vectors.shape)).listed.sum() == nearest.LARGEST_CELL
    assert (search(vectors, 50, np.arange(9000), 2)[1] == 32 * 22 * 22).all()
