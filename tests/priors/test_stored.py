import json
import shutil

import numpy as np
import pytest

from busdata.errors import BusdataError
from busdata.priors.stored import DamagedPrior, StoredPrior, prior_pictures, stored_priors
from busdata.store.folder import Store
from tests.priors.marks import Marks, block


@pytest.fixture
def marks():
    marks = Marks().still("a", block((9, 9), 1, 1, 3, 3)).boxes("b", (9, 9), [[2, 2, 7, 5]])
    return marks.still("c", block((9, 9), 2, 2, 4, 9), "val")


@pytest.fixture
def stored(workspace, marks):
    stored = StoredPrior(Store(workspace), "v1")
    stored.write(*marks.estimate(), b"picture")
    return stored


def test_what_is_written_is_read_back(stored, marks):
    prior, heatmap = marks.estimate()
    assert stored.read() == prior
    assert np.array_equal(stored.heatmap(), heatmap)
    assert sorted(path.name for path in stored.path.parent.iterdir()) == ["v1.json", "v1.npy", "v1.png"]
    fields = json.loads(stored.path.read_text())
    assert (fields["kind"], fields["format_version"], fields["threshold"]) == ("prior", 2, 0.3)
    assert fields["suspicious"] == {"top": 1 / 9, "left": 1 / 9, "bottom": 5 / 9, "right": 7 / 9}


def test_priors_are_listed_by_their_splits_own_names(workspace, marks):
    assert prior_pictures(Store(workspace), None, ()) == []
    places = [StoredPrior(Store(workspace), *name) for name in [("../a.b", None), ("c:v", 2), ("c:v", 10)]]
    for place in places:
        place.write(*marks.estimate(), b"")
    assert stored_priors(Store(workspace)) == places


@pytest.mark.parametrize("suffix", [".json", ".npy", ".png"])
@pytest.mark.parametrize("harm", [lambda data: data[:-3], lambda data: b"[]", lambda data: b""])
def test_a_damaged_file_is_named(stored, suffix, harm):
    path = stored.path.with_suffix(suffix)
    path.write_bytes(harm(path.read_bytes()))
    with pytest.raises(DamagedPrior, match=f"v1{suffix} is damaged"):
        stored.read()


def test_an_edited_or_renamed_prior_is_refused(stored):
    shutil.copy(stored.path, stored.path.with_name("v2.json"))
    with pytest.raises(DamagedPrior, match="it is the prior of v1"):
        StoredPrior(stored.store, "v2").read()
    stored.path.write_text(stored.path.read_text().replace('"threshold": 0.3', '"threshold": 0.4'))
    with pytest.raises(DamagedPrior, match="checksum"):
        stored.read()


def test_a_newer_version_is_refused_by_name(stored):
    stored.path.write_text('{"kind": "prior", "format_version": 7}')
    with pytest.raises(BusdataError, match=r"format version 7.*Upgrade busdata"):
        stored.read()


def test_a_failed_write_leaves_the_last_prior_whole(stored, marks):
    before = stored.read()
    stored.path.with_name(".v1.png.busdata-partial").mkdir()
    with pytest.raises(BusdataError, match="Cannot write"):
        stored.write(*marks.still("d", block((9, 9), 0, 0, 9, 9)).estimate(), b"other")
    assert stored.read() == before


def test_a_trainer_gets_the_prior_only_for_its_own_rows(stored, marks):
    rows = marks.rows
    training = rows[rows["part"] == "train"]
    assert stored.read_for(training[::-1]).lesions == 2
    for other in (rows, training[:1], training.assign(boxes=[[[0, 0, 1, 1]]] * 2)):
        with pytest.raises(BusdataError, match="counted on other rows"):
            stored.read_for(other)
    with pytest.raises(BusdataError, match="no prior of the split v1, fold 3"):
        StoredPrior(stored.store, "v1", 3).read_for(training)
