import pytest

from busdata.store.cache import open_cache


@pytest.fixture
def cache(tmp_path):
    with open_cache(tmp_path) as opened:
        yield opened
