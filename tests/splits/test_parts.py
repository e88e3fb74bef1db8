import pytest

from busdata.errors import BusdataError
from busdata.splits.parts import read_parts
from tests.splits.cohorts import samples_of, split_of

SAMPLES = samples_of("abcdx", pixel_hash=["1", "2", "3", "4", None])


def members(split):
    return [(name, rows.tolist()) for name, rows in read_parts(SAMPLES, split).items()]


def test_each_fold_is_a_part():
    assert members(split_of(d="test", a=10, b=2, x="excluded")) == [("fold 2", [1]), ("fold 10", [0]), ("test", [3])]


def test_rows_that_train_in_every_fold_are_a_part():
    assert members(split_of(a="train", b=1, c=0)) == [("fold 0", [2]), ("fold 1", [1]), ("train", [0])]


def test_a_sample_may_be_listed_in_two_parts():
    split = split_of(a="train", b="train", c="test").assign(sample_id=["b", "a", "b"])
    assert members(split) == [("train", [0, 1]), ("test", [1])]


@pytest.mark.parametrize(
    ("split", "message"),
    [
        (split_of(a="train", y="test", z="excluded"), "not in the workspace: y and 1 more"),
        (split_of(a="train", b="test").iloc[[0, 1, 1]], "repeats a sample: b"),
        (split_of(a="train", b="test", c="holdout"), "unknown part: 'holdout' for c"),
        (split_of(a="train", b="test", c=None), "unknown part"),
        (split_of(a=0, b=1).assign(part=["train", "val"]), "fold outside train: b"),
        (split_of(a=0, b=-1), "not a whole number: '-1' for b"),
        (split_of(a=0, b=1).assign(fold=[0, 0.5]), "not a whole number"),
        (split_of(a="train", x="test"), "unreadable image, which cannot be checked: x"),
        (split_of(a="train", b="train", c="excluded"), "has only train"),
        (split_of(a=0, b=0), "has only fold 0"),
        (split_of(a="excluded"), "has none"),
        (split_of(), "has none"),
    ],
)
def test_a_split_that_cannot_be_checked_is_refused(split, message):
    with pytest.raises(BusdataError, match=message):
        read_parts(SAMPLES, split)
