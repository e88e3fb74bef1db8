import pytest

from tests.splits.plans import extending, make, reasons, stills, where

OTHERS = stills("d", 40)
MASK, BOX = ({"supervision": kind, "boxes": [[1, 1, 5, 5]]} for kind in ("mask", "box"))
COPIES = [("d/a", "d/b", "copy")]


def left_out(rows, pairs, **options):
    return set(reasons(make(OTHERS + rows, pairs, dedupe=True, **options)))


def series(name, length, **columns):
    frames = stills("d", [f"{name}{at}" for at in range(length)], series_id=f"d:{name}", **columns)
    return [frame | {"frame_index": at} for at, frame in enumerate(frames)]


def in_step(first, second, length):
    return [(f"d/{first}{at}", f"d/{second}{at}", "copy") for at in range(length)]


@pytest.mark.parametrize(
    ("worse", "better"),
    [
        ({}, {"width": 101}),
        ({"width": 900}, BOX),
        (BOX | {"width": 900}, MASK),
        ({"supervision": "mask", "boxes": []}, MASK),
        ({"width": 900}, {"label": "benign"}),
        ({"path": "a.JPG"}, {}),
        ({"path": "a.jfif"}, {}),
        ({"path": "a.m4v"}, {}),
    ],
)
def test_the_better_copy_stays(worse, better):
    made = make(OTHERS + stills("d", "a", **worse) + stills("d", "b", **better), COPIES, dedupe=True)
    assert reasons(made) == {"d/a": "It is a copy of d/b, which is preferred."}


def test_another_view_is_no_copy_and_a_broken_copy_replaces_nothing():
    rows = stills("d", "a", width=900) + stills("d", "bc")
    assert left_out(rows, [*COPIES, ("d/b", "d/c", "same-view")], errors=["d/a"]) == {"d/a"}


def test_copies_whose_labels_differ_all_go_unless_asked():
    rows = stills("d", "a", label="benign") + stills("d", "b", label="malignant", width=900)
    made = make(OTHERS + rows, COPIES, dedupe=True)
    assert made.exclusions == {"with conflicting labels": 2}
    assert "copy d/b, which is malignant" in reasons(made)["d/a"]
    assert left_out(rows, COPIES, conflicts="keep") == {"d/a"}


def test_a_series_goes_whole_or_not_at_all():
    rows = series("v", 4) + series("clip", 2, width=900) + series("w", 3)
    assert left_out(rows, in_step("v", "clip", 2) + in_step("v", "w", 2)) == {"d/clip0", "d/clip1"}


def test_a_series_is_never_thinned_for_a_still_or_its_own_repeats():
    rows = series("v", 3, label="benign") + stills("d", "a", width=900) + stills("d", "b", **MASK)
    rows += stills("d", "c", label="malignant")
    pairs = [("d/v0", "d/v1", "identical"), ("d/a", "d/v0", "copy"), ("d/b", "d/v2", "copy"), ("d/c", "d/v1", "copy")]
    assert left_out(rows, pairs) == {"d/a", "d/c"}


def test_a_better_copy_that_comes_later_displaces_nobody():
    old = make(OTHERS + stills("d", "a"), ratios="90/10/0", dedupe=True)
    new = make(OTHERS + stills("d", "a") + stills("d", "b", width=900), COPIES, source=extending(old))
    assert where(new) == where(old) | {"d/b": "excluded"}
