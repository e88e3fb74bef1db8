import pytest

from busdata.errors import BusdataError, LeakingSplit
from busdata.splits.extend import BaseSplit, NewLink
from busdata.splits.stored import split_table
from busdata.store.schemas import SAMPLES
from busdata.store.tables import Table
from tests.splits.plans import extending, first, make, reasons, sizes, stills, where

ROWS = [row | {"patient_id": row["sample_id"]} for row in stills("d", 40)]
OLD = make(ROWS)
TRAIN, VAL, TEST = (first(OLD, part) for part in ("train", "val", "test"))


def test_new_samples_fill_train_and_val_and_test_only_on_request():
    rows = ROWS + stills("new", 60)
    frozen, grown = (make(rows, source=extending(OLD, grow_test=grow)) for grow in (False, True))
    assert sizes(frozen) == {"train": 77, "val": 17, "test": 6} and frozen.origin.added == 60
    assert sizes(grown) == {"train": 70, "val": 15, "test": 15}
    assert where(OLD).items() <= where(frozen).items() and where(OLD).items() <= where(grown).items()


def test_with_nothing_new_it_is_the_same_split():
    assert make(ROWS, source=extending(OLD)).table.digest == OLD.table.digest


def test_one_new_image_goes_where_it_is_most_needed():
    rows = [row for row in ROWS if row["sample_id"] != VAL] + stills("d", "x")
    new = make(rows, source=extending(OLD))
    assert where(new)["d/x"] == "val" and new.origin.differences.missing == (VAL,)


def test_returning_patients_keep_their_part():
    rows = ROWS + stills("d", "v", patient_id=VAL) + stills("d", "t", patient_id=TEST)
    frozen = make(rows, source=extending(OLD))
    assert where(frozen)["d/v"] == "val" and frozen.exclusions == {"waiting for --grow-test": 1}
    assert where(make(rows, source=extending(frozen, grow_test=True)))["d/t"] == "test"


def test_a_patient_is_remembered_by_an_image_that_broke():
    new = make(ROWS + stills("d", "t", patient_id=TEST), errors=[TEST], source=extending(OLD))
    assert where(new)[TEST] == where(new)["d/t"] == "excluded" and new.origin.differences.unusable == (TEST,)


def test_a_renamed_file_keeps_its_part():
    rows = [row | {"sample_id": "d/renamed"} if row["sample_id"] == TEST else row for row in ROWS]
    new = make(rows, source=extending(OLD))
    assert where(new)["d/renamed"] == "test" and new.origin.added == 0


def test_a_new_link_between_old_parts_is_named_and_never_written():
    rows, pairs = ROWS + stills("d", ["bridge"], patient_id=TEST), [("d/bridge", TRAIN, "copy")]
    with pytest.raises(LeakingSplit, match=rf"{TRAIN} \(train\) and {TEST} \(test\), through d/bridge"):
        make(rows, pairs, source=extending(OLD))
    new = make(rows, pairs, source=extending(OLD, exclude_leaks=True))
    assert new.origin.links == (NewLink((TRAIN, TEST), ("train", "test"), "chain", ("d/bridge",)),)
    assert where(new) == where(OLD) | {TRAIN: "excluded", "d/bridge": "excluded"}
    assert reasons(new)[TRAIN] == "It was found to be linked to test."


def test_the_rules_are_inherited():
    rows = ROWS + stills("held", 3) + stills("unchosen", 5)
    old = make(rows, folds=2, holdout=["held"], datasets=["d"], boxes_train_only=True)
    rows += stills("held", "x") + stills("new", 4) + stills("new", "a", supervision="box")
    rows += stills("new", "b", supervision="box", patient_id=TRAIN)
    new = make(rows, source=extending(old))
    assert sizes(new) == {"train only": 1, "fold 0": 22, "fold 1": 22, "test": 3}
    assert new.exclusions == {"in other datasets": 5, "waiting for --grow-test": 1, "unable to train": 1}
    assert sizes(make(rows, source=extending(new), holdout=["unchosen"]))["test"] == 8


def test_a_holdout_cannot_take_over_a_test_part():
    with pytest.raises(BusdataError, match="would move samples"):
        make(ROWS + stills("new", 4), source=extending(OLD), holdout=["new"])


def test_a_split_that_was_not_dealt_keeps_its_shares():
    table = split_table(make(ROWS, ratios="50/25/25").table.rows, Table.of(SAMPLES, ROWS).rows, {}, {})
    new = make(ROWS + stills("new", 40), source=BaseSplit("mended", table, grow_test=True))
    assert sizes(new) == {"train": 40, "val": 20, "test": 20}


# The two datasets share an image, under one file name.
SHARED_ROWS = (
    stills("own", 20) + stills("held", 3) + stills("own", "x", pixel_hash="x") + stills("held", "x", pixel_hash="x")
)
SHARED = make(SHARED_ROWS, [("own/x", "held/x", "identical")], holdout=["held"])


def rebuilt(rows, pairs=(), errors=(), **options):
    return make(rows, pairs, errors, source=BaseSplit("v1", SHARED.table, shared=True, **options))


def test_other_names_give_the_same_split():
    names = {"own": "a", "held": "b"}
    rows = [
        row | {"dataset": names[row["dataset"]], "sample_id": f"{names[row['dataset']]}/sub/{row['path']}"}
        for row in SHARED_ROWS
    ]
    made = rebuilt(rows + stills("extra", 1))
    assert made.table.parameters["fingerprint"] == SHARED.table.parameters["fingerprint"]
    assert (where(made)["a/sub/x"], where(made)["b/sub/x"], made.rules.holdout) == ("excluded", "test", ("b",))
    assert reasons(made)["extra/0"] == "It is not in the shared split."
    assert made.origin.differences.sentences() == []


def test_what_is_missing_or_different_is_named():
    rows = [SHARED_ROWS[1] | {"pixel_hash": "other"}, SHARED_ROWS[2] | {"label": "benign"}, *SHARED_ROWS[3:]]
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
    made = rebuilt(SHARED_ROWS, errors=["own/3"])
    assert where(made) == where(SHARED) and "with errors" not in made.exclusions
    assert made.origin.differences.unusable == ()


def test_a_split_that_leaks_on_this_copy_is_refused():
    with pytest.raises(LeakingSplit, match=r"held/0 \(test\), route same-view"):
        rebuilt(SHARED_ROWS, [(first(SHARED, "train"), "held/0", "same-view")])
