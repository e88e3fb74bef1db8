import shutil
from functools import partial

import pytest

import busdata
from tests.scoring.cases import TEST, TRAIN, write_split, write_stills


@pytest.fixture(scope="session")
def stills(tmp_path_factory):
    """A folder with seven stills, their audited workspace, and a split.csv that leaks one of them."""
    folder = tmp_path_factory.mktemp("stills")
    busdata.audit(write_stills(folder / "data"), manifests=folder / "manifests")
    write_split(folder / "split.csv", train=TRAIN, test=TEST)
    return folder


@pytest.fixture
def study(stills, workspace):
    return shutil.copytree(stills / "manifests", workspace)


@pytest.fixture
def masks(tmp_path):
    return tmp_path / "theirs"


@pytest.fixture
def evaluate(stills, study, masks):
    return partial(busdata.evaluate, predictions=masks, split=stills / "split.csv", manifests=study)
