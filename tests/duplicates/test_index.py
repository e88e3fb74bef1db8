import numpy as np
import pytest

from busdata.duplicates.fingerprint import Frames
from busdata.duplicates.index import LARGEST_CELL, NO_PRODUCT, Cells, Index, incremental_nearest, unpack_neighbours

FRAMES = 300
RNG = np.random.default_rng(0)
VECTORS = [RNG.integers(-2, 3, (size, 8), np.int8) for size in RNG.integers(0, 20, FRAMES)]  # coarse, so many tie


def unit_vectors(values):
    return np.rint(127 * values / np.linalg.norm(values, axis=1, keepdims=True)).astype(np.int8)


def search(vectors, queries, groups, count):
    return unpack_neighbours(Index(vectors, Cells(*vectors.shape)).nearest(np.arange(queries), groups, count))


def test_a_small_search_is_exact_and_skips_the_querys_group():
    vectors, groups = unit_vectors(np.random.default_rng(0).normal(size=(300, 32))), np.arange(300) // 10
    products = np.where(groups[:, None] == groups, NO_PRODUCT, vectors.astype(int) @ vectors.T)
    rows, found = search(vectors, 300, groups, 3)
    assert (found == np.sort(products)[:, -3:]).all()
    assert (np.take_along_axis(products, rows, 1) == found).all()


def test_a_search_in_fine_cells_finds_noisy_copies(monkeypatch):
    monkeypatch.setattr("busdata.duplicates.index.COARSE", 32)
    monkeypatch.setattr("busdata.duplicates.index.FINE_CELL", 256)
    rng = np.random.default_rng(0)
    originals = rng.normal(size=(15_000, 32))
    vectors = unit_vectors(np.vstack([originals, originals + rng.normal(0, 0.3, originals.shape)]))
    rows, _ = search(vectors, 2000, np.arange(30_000), 2)
    assert Cells(*vectors.shape).count == 128
    assert np.mean(rows[:, -1] == np.arange(15_000, 17_000)) > 0.85


def test_a_full_cell_lists_only_some_of_its_equal_vectors():
    vectors = np.full((9000, 32), 22, np.int8)
    assert Index(vectors, Cells(*vectors.shape)).listed.sum() == LARGEST_CELL
    assert (search(vectors, 50, np.arange(9000), 2)[1] == 32 * 22 * 22).all()


def search_incrementally(cache, present, queried, groups):
    """The index, the queries and their neighbours, and the group of each row."""
    sizes = np.array([len(VECTORS[frame]) for frame in present])
    index = Index(np.concatenate([VECTORS[frame] for frame in present]), Cells(4000, 8))
    frames = Frames([f"{frame:064}"[::-1] for frame in present], [], [], cache)
    is_query = np.repeat(queried[present], sizes) & (index.vectors[:, 0] < 2)
    neighbours = incremental_nearest(frames, index, sizes, is_query, groups[present], 4, "test")
    return index, np.flatnonzero(is_query), neighbours, np.repeat(groups[present], sizes)


@pytest.mark.parametrize("largest_cell", [4096, 100, 2])
def test_any_history_gives_the_neighbours_of_a_new_search(cache, monkeypatch, largest_cell):
    monkeypatch.setattr("busdata.duplicates.index.LARGEST_CELL", largest_cell)
    rng = np.random.default_rng(1)
    here, queried, groups = rng.random(FRAMES) < 0.8, rng.random(FRAMES) < 0.8, np.arange(FRAMES) // 2
    for step in range(30):
        changed = rng.choice(FRAMES, 6)
        if step % 5 < 2:
            here[changed] ^= True
        elif step % 5 == 2:
            queried[changed] ^= True
        elif step % 5 == 3:
            groups[changed] = rng.choice(groups, 6)
        present = np.flatnonzero(here)[:: -1 if step == 20 else 1]
        index, queries, neighbours, row_groups = search_incrementally(cache, present, queried, groups)
        assert (neighbours == index.nearest(queries, row_groups, 4)).all()


def test_a_few_new_frames_are_few_comparisons(cache, monkeypatch):
    compared, closest = [], Index._closest

    def counting(self, queries, members, *rest):
        compared.append(len(queries) * len(members))
        return closest(self, queries, members, *rest)

    monkeypatch.setattr(Index, "_closest", counting)
    everyone, groups = np.ones(FRAMES, bool), np.arange(FRAMES)
    search_incrementally(cache, np.delete(groups, [5, 100, 200]), everyone, groups)
    first = sum(compared)
    search_incrementally(cache, groups, everyone, groups)
    assert 0 < sum(compared) - first < 0.03 * first
