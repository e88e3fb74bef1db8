import pytest

from busdata.errors import BusdataError
from busdata.splits.request import Request


@pytest.mark.parametrize(
    ("ratios", "folds", "shares"),
    [
        (None, None, {"train": 0.7, "val": 0.15, "test": 0.15}),
        (" 60 / 10 / 30 ", None, {"train": 0.6, "val": 0.1, "test": 0.3}),
        ("80/20", None, {"train": 0.8, "test": 0.2}),
        ([0.8, 0.2], None, {"train": 0.8, "test": 0.2}),
        ("80/20/0", None, {"train": 0.8, "val": 0.2}),
        ("33.3/33.3/33.3", None, {"train": 1 / 3, "val": 1 / 3, "test": 1 / 3}),
        (None, 2, {"fold 0": 0.5, "fold 1": 0.5}),
        ("70/10/20", 2, {"fold 0": 0.4, "fold 1": 0.4, "test": 0.2}),
        ("80/20/0", 2, {"fold 0": 0.5, "fold 1": 0.5}),
    ],
)
def test_targets(ratios, folds, shares):
    assert {target.name: target.share for target in Request.parse(ratios, folds, 0).targets} == pytest.approx(shares)


def test_spellings_make_equal_requests():
    assert {Request.parse(ratios) for ratios in (None, "70/15/15", "0.7/0.15/0.15", (70, 15, 15))} == {Request()}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["110/-10"], "negative"),
        (["nan/50/50"], "not a finite"),
        ([[float("inf"), 1]], "not a finite"),
        (["70/20/20"], "add up to 110"),
        (["8/2"], "add up to 10,"),
        (["100"], "fewer than two"),
        (["100/0/0"], "fewer than two"),
        (["0/0/100", 5], "fewer than two"),
        (["25/25/25/25"], "4 parts"),
        (["70,15,15"], "slashes"),
        ([""], "slashes"),
        ([None, 1], "at least 2 folds, not 1"),
        ([None, 0], "at least 2 folds, not 0"),
        ([None, None, -1], "seed -1"),
    ],
)
def test_nonsense_is_refused(arguments, cause):
    with pytest.raises(BusdataError, match=cause):
        Request.parse(*arguments)
