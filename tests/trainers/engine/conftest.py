import shutil
from functools import partial

import pytest

import busdata
from tests.trainers.engine.studies import write_stills


@pytest.fixture(scope="session")
def audited(tmp_path_factory):
    """A workspace with a split `main` of 21 stills. Tests work on copies."""
    folder = tmp_path_factory.mktemp("audited")
    busdata.audit(write_stills(folder / "data", 21), manifests=folder / "manifests")
    busdata.split("main", manifests=folder / "manifests", ratios="50/25/25")
    return folder / "manifests"


@pytest.fixture
def study(audited, workspace):
    return shutil.copytree(audited, workspace)


@pytest.fixture
def train(workspace):
    return partial(busdata.train, "ratnet", split="main", manifests=workspace, preset="smoke")
