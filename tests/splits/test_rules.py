import pytest

from busdata.errors import BusdataError
from tests.splits.plans import make, reasons, sizes, stills, where


def test_held_out_datasets_are_the_only_test_part_and_shed_what_is_linked_to_them():
    rows = stills("own", 20) + stills("own", "xy", patient_id="1") + stills("b", 4) + stills("c", 3)
    made = make(rows, [("own/x", "b/0", "same-view"), ("b/1", "c/0", "copy")], holdout=["b", "c"])
    assert sizes(made) == {"train": 17, "val": 3, "test": 7}
    assert {sample[0] for sample, part in where(made).items() if part == "test"} == {"b", "c"}
    why = "It is linked to the held-out dataset b by a duplicate, a patient or a series."
    assert reasons(made) == {"own/x": why, "own/y": why}


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({"folds": 2}, {"fold 0": 10, "fold 1": 10}),
        ({"ratios": "75/25"}, {"train": 15, "val": 5}),
        ({"ratios": "100/0"}, {"train": 20}),
    ],
)
def test_the_rest_is_divided_beside_a_holdout(options, wanted):
    made = make(stills("own", 20) + stills("b", 4) + stills("c", 9), holdout=["b"], datasets=["own"], **options)
    assert sizes(made) == wanted | {"test": 4} and made.exclusions == {"in other datasets": 9}


def test_a_box_takes_its_group_to_training_where_it_has_no_fold():
    rows = stills("d", 12) + stills("d", ["box"], supervision="box", patient_id="1") + stills("d", "m", patient_id="1")
    made = make(rows, folds=3, boxes_train_only=True)
    assert sizes(made) == {"train only": 2, "fold 0": 4, "fold 1": 4, "fold 2": 4}
    assert where(made)["d/box"] == where(made)["d/m"] == "train"
    assert reasons(made) == {
        "d/box": "Kept to training, as it has boxes and no mask.",
        "d/m": "Kept to training, as it is linked to an image that may only train.",
    }


def test_other_organs_count_in_no_share_and_an_unknown_organ_is_not_another():
    rows = stills("b", 10, organ="breast") + stills("own", 10) + stills("t", 100, organ="thyroid")
    assert sizes(make(rows, organ="breast")) == {"train only": 100, "train": 14, "val": 3, "test": 3}


def test_a_held_out_box_neither_trains_nor_tests():
    rows = stills("own", 20) + stills("b", 2) + stills("b", "x", supervision="box")
    made = make(rows, holdout=["b"], boxes_train_only=True)
    assert where(made)["b/x"] == "excluded" and sizes(made)["test"] == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"holdout": ["a", "b"]}, "no usable image to train on"),
        ({"holdout": ["b"], "errors": ["b/0"]}, "b cannot be held out.*Broken"),
        ({"holdout": ["b"], "ratios": "70/15/15"}, "only test part"),
        ({"holdout": ["b"], "ratios": "80/20", "folds": 2}, "nothing left to divide"),
        ({"holdout": ["b"], "train_only": ["b"]}, "both --holdout and --train-only"),
        ({"train_only": ["a"]}, "20 images may only train.*1 of the 3 groups"),
        ({"conflicts": "keep"}, "Add --dedupe"),
        ({"dedupe": True, "conflicts": "vote"}, "no policy 'vote'"),
    ],
)
def test_impossible_rules_are_refused(options, message):
    with pytest.raises(BusdataError, match=message):
        make(stills("a", 20) + stills("b", 1), **options)
