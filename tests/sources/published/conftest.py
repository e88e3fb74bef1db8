import shutil

import pytest

from busdata.phantoms.layouts import LAYOUTS

COUNT = 9


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """Each layout is drawn once, in a parent folder of its own."""
    done = {}

    def draw(source):
        if source not in done:
            root = tmp_path_factory.mktemp("download") / LAYOUTS[source].folder
            done[source] = root, LAYOUTS[source](root, COUNT)
        return done[source]

    return draw


@pytest.fixture
def release(drawn, tmp_path):
    """The folder of a phantom that a test may change."""

    def copy(source):
        root, _ = drawn(source)
        return shutil.copytree(root.parent, tmp_path / "download") / root.name

    return copy
