import pytest

from busdata.errors import BusdataError
from busdata.splits.parts import read_parts
from tests.splits.cohorts import samples_of, split_of

SAMPLES = samples_of("abcdx", pixel_hash=["1", "2", "3", "4", None])


def test_each_fold_is_a_part():
    names, parts = read_parts(SAMPLES, split_of(d="test", a=10, b=2, x="excluded"))
    assert (names, parts.tolist()) == (["fold 2", "fold 10", "test"], [1, 0, -1, 2, -1])


def test_rows_that_train_in_every_fold_are_a_part():
    names, parts = read_parts(SAMPLES, split_of(a="train", b=1, c=0, d="test"))
    assert (names, parts.tolist()) == (["fold 0", "fold 1", "train", "test"], [2, 1, 0, 3, -1])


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
