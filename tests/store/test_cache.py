import numpy as np
import pytest

from busdata.store import cache as module
from busdata.store.cache import DamagedCache, open_cache


def test_many_values_are_recalled_in_order(tmp_path):
    values = [None if number % 3 else [number, False] for number in range(2000)]
    with open_cache(tmp_path) as cache:
        for number in range(0, 2000, 3):
            cache.remember(str(number), values[number])
        assert list(cache.recall_each(map(str, range(2000)))) == values


def test_arrays_replace_the_earlier_ones_and_no_others(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "PART", 100)
    arrays = [np.arange(90).reshape(30, 3), np.array([b"ab", b"c"]), np.empty((0, 4), bool)]
    with open_cache(tmp_path) as cache:
        assert cache.fetch("round 1") == []
        cache.stow("round 10", [np.ones(3)])
        cache.stow("round 1", [np.zeros(1000)])
        cache.stow("round 1", arrays)
    with open_cache(tmp_path) as cache:
        for fetched, array in zip(cache.fetch("round 1"), arrays, strict=True):
            np.testing.assert_array_equal(fetched, array, strict=True)
        assert cache.fetch("round 10")[0].tolist() == [1, 1, 1]
        assert len(cache.keys("round 1#")) == 10


def test_an_array_that_lacks_a_part_is_damage(tmp_path):
    with pytest.raises(DamagedCache), open_cache(tmp_path) as cache:
        cache.stow("rows", [np.arange(9)])
        cache._connection.execute("DELETE FROM entries WHERE key = ?", (max(cache.keys("rows")),))
        cache.fetch("rows")
