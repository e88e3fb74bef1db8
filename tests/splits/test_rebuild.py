import pytest

from busdata.errors import BusdataError, LeakingSplit
from busdata.splits.plan import Source
from tests.splits.plans import first, make, reasons, stills, where

# The two datasets share an image, under one file name.
ROWS = stills("own", 20) + stills("held", 3) + stills("own", "x", pixel_hash="x") + stills("held", "x", pixel_hash="x")
SHARED = make(ROWS, [("own/x", "held/x", "identical")], holdout=["held"])


def rebuilt(rows, pairs=(), errors=(), **options):
    return make(rows, pairs, errors, source=Source("v1", SHARED.table, shared=True, **options))


def test_other_names_give_the_same_split():
    names = {"own": "a", "held": "b"}
    rows = [
        row | {"dataset": names[row["dataset"]], "sample_id": f"{names[row['dataset']]}/sub/{row['path']}"}
        for row in ROWS
    ]
    made = rebuilt(rows + stills("extra", 1))
    assert made.table.parameters["fingerprint"] == SHARED.table.parameters["fingerprint"]
    assert (where(made)["a/sub/x"], where(made)["b/sub/x"], made.rules.holdout) == ("excluded", "test", ("b",))
    assert reasons(made)["extra/0"] == "It is not in the shared split."
    assert made.origin.differences.sentences() == []


def test_what_is_missing_or_different_is_named():
    rows = [ROWS[1] | {"pixel_hash": "other"}, ROWS[2] | {"label": "benign"}, *ROWS[3:]]
    named = (
        r"Missing: 1 image of own \(0\)\. With other pixels: 1 image of own \(1\)\. With errors: 1 image of own \(3\)"
    )
    rows = [row | {"label": "normal"} if row["sample_id"] == "own/3" else row for row in rows]
    with pytest.raises(BusdataError, match=named):
        rebuilt(rows, errors=["own/3"])
    made = rebuilt(rows, errors=["own/3"], partial=True)
    assert where(made).items() - where(SHARED).items() == {("own/1", "excluded"), ("own/3", "excluded")}
    assert made.origin.differences.reannotated == ("own/2",)
    assert made.table.parameters["fingerprint"] != made.origin.fingerprint


def test_an_error_on_an_unchanged_sample_is_accepted():
    made = rebuilt(ROWS, errors=["own/3"])
    assert where(made) == where(SHARED) and "with errors" not in made.exclusions
    assert made.origin.differences.unusable == ()


def test_a_split_that_leaks_on_this_copy_is_refused():
    with pytest.raises(LeakingSplit, match=r"held/0 \(test\), route same-view"):
        rebuilt(ROWS, [(first(SHARED, "train"), "held/0", "same-view")])
