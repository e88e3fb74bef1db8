import numpy as np
import pytest

from busdata.duplicates import nearest
from busdata.duplicates.cells import Cells
from busdata.duplicates.frames import Frames
from busdata.duplicates.incremental import remembered_nearest
from busdata.duplicates.nearest import Index

FRAMES = 300
RNG = np.random.default_rng(0)
VECTORS = [RNG.integers(-2, 3, (size, 8), np.int8) for size in RNG.integers(0, 20, FRAMES)]  # coarse, so many tie


def ask(cache, present, asking, owners):
    """The index, the queries and their remembered neighbours, and the owner of each row."""
    sizes = np.array([len(VECTORS[frame]) for frame in present])
    index = Index(np.concatenate([VECTORS[frame] for frame in present]), Cells(4000, 8))
    frames = Frames([f"{frame:064}"[::-1] for frame in present], [], [], cache)
    found = remembered_nearest(frames, index, sizes, np.flatnonzero(asking[present]), owners[present], 4, "test")
    return index, *found, np.repeat(owners[present], sizes)


@pytest.mark.parametrize("largest_cell", [4096, 100, 2])
def test_any_history_gives_the_neighbours_of_a_new_search(cache, monkeypatch, largest_cell):
    monkeypatch.setattr(nearest, "LARGEST_CELL", largest_cell)
    rng = np.random.default_rng(1)
    here, asking, owners = rng.random(FRAMES) < 0.8, rng.random(FRAMES) < 0.8, np.arange(FRAMES) // 2
    for step in range(30):
        changed = rng.choice(FRAMES, 6)
        if step % 5 < 2:
            here[changed] ^= True
        elif step % 5 == 2:
            asking[changed] ^= True
        elif step % 5 == 3:
            owners[changed] = rng.choice(owners, 6)
        present = np.flatnonzero(here)[:: -1 if step == 20 else 1]
        index, queries, neighbours, row_owners = ask(cache, present, asking, owners)
        assert (neighbours == index.nearest(queries, row_owners, 4)).all()


def test_a_few_new_frames_are_few_comparisons(cache, monkeypatch):
    compared, closest = [], Index._closest

    def counting(self, queries, members, *rest):
        compared.append(len(queries) * len(members))
        return closest(self, queries, members, *rest)

    monkeypatch.setattr(Index, "_closest", counting)
    everyone, owners = np.ones(FRAMES, bool), np.arange(FRAMES)
    ask(cache, np.delete(owners, [5, 100, 200]), everyone, owners)
    first = sum(compared)
    ask(cache, owners, everyone, owners)
    assert 0 < sum(compared) - first < 0.03 * first
