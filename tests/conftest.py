import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public datasets that BUSDATA_TEST_DATA names."""
    if not os.environ.get("BUSDATA_TEST_DATA"):
        pytest.skip("BUSDATA_TEST_DATA is not set")
    return Path(os.environ["BUSDATA_TEST_DATA"]).resolve()


@pytest.fixture
def workspace(tmp_path):
    return tmp_path / "manifests"


@pytest.fixture
def data(tmp_path):
    """Where a test puts its dataset, which is then named `data`."""
    return tmp_path / "data"
