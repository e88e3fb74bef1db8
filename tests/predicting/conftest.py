import pytest

pytest.importorskip("torch")

import busdata
from tests.predicting.threshold import Threshold, write_run


@pytest.fixture(autouse=True)
def threshold(monkeypatch):
    monkeypatch.setattr("busdata_trainers.segmenter.learner_of", lambda model: Threshold)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def predict(tmp_path, out):
    """With `step`, each frame gets the mask of that neighbour."""

    def call(*paths, step=0, **options):
        return busdata.predict(write_run(tmp_path / "run", step=step), paths, **{"out": out} | options)

    return call
