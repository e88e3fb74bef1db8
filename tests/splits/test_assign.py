"""Properties of every kind of split, over random duplicates, patients and series; and the rules, one by one."""

import numpy as np
import pytest

from busdata.errors import BusdataError, LeakingSplit
from busdata.splits.extend import BaseSplit
from tests.splits.cohorts import KINDS, LABELS, links, pairs_of, reach, samples_of
from tests.splits.plans import extending, make, reasons, sizes, stills, where

OPTIONS = [
    {},
    {"folds": 3, "ratios": "80/20", "dedupe": True},
    {"holdout": ["c"], "dedupe": True},
    {"holdout": ["c"], "folds": 3, "boxes_train_only": True},
    {"folds": 3, "train_only": ["b"]},
    {"datasets": ["a", "b"], "boxes_train_only": True},
]


def tangle(seed, count=150):
    rng = np.random.default_rng(seed)

    def sometimes(values, share):
        return f"id:{rng.integers(values)}" if rng.random() < share else None

    rows = [
        row
        for name in range(count)
        for row in stills(
            str(rng.choice(["a", "b", "c"], p=[0.7, 0.15, 0.15])),
            [name],
            label=rng.choice([*LABELS, None]),
            patient_id=sometimes(50, 0.4),
            series_id=sometimes(20, 0.15),
            frame_index=name,
            supervision=str(rng.choice(["mask", "box"], p=[0.92, 0.08])),
        )
    ]
    ids = [row["sample_id"] for row in rows]
    return rows, [(*map(str, rng.choice(ids, 2, replace=False)), str(rng.choice(KINDS))) for _ in range(count // 8)]


def crosses(rows, pairs, made):
    """By brute force."""
    columns = {name: [row[name] for row in rows] for name in ("patient_id", "series_id")}
    samples, place = samples_of([row["sample_id"] for row in rows], **columns), where(made)
    linked = reach(samples, links(samples, pairs_of(*pairs))).values()
    return any(len({place[sample] for sample in group} - {"excluded"}) > 1 for group in linked)


@pytest.mark.parametrize("seed", range(12))
def test_no_route_crosses_each_sample_has_one_row_and_order_does_not_matter(seed):
    (rows, pairs), options = tangle(seed), OPTIONS[seed % len(OPTIONS)]
    made = make(rows, pairs, [rows[0]["sample_id"]], seed=seed, **options)
    split, place = made.table.rows, where(made)
    assert split["sample_id"].tolist() == sorted(row["sample_id"] for row in rows)
    assert not crosses(rows, pairs, made)
    assert split["reason"][split["part"] == "excluded"].notna().all()
    assert sum(made.exclusions.values()) == made.balance.excluded
    for row in rows:
        if row["dataset"] in options.get("train_only", ()) or (
            row["supervision"] == "box" and "boxes_train_only" in options
        ):
            assert place[row["sample_id"]] in ("train", "excluded")
        if "holdout" in options and place[row["sample_id"]] != "excluded":
            assert (place[row["sample_id"]] == "test") == (row["dataset"] == "c")

    turned = [(b, a, kind) for a, b, kind in reversed(pairs)]
    assert make(rows[::-1], turned, [rows[0]["sample_id"]], seed=seed, **options).table.digest == made.table.digest
    assert where(make(rows, pairs, [rows[0]["sample_id"]], source=BaseSplit("v1", made.table, shared=True))) == place


@pytest.mark.parametrize("seed", range(12))
def test_an_extension_moves_nobody_and_never_leaks(seed):
    (rows, pairs), grow = tangle(seed), seed >= 6
    known = {row["sample_id"] for row in rows[:110]}
    old = make(rows[:110], [pair for pair in pairs if known >= set(pair[:2])], **OPTIONS[seed % len(OPTIONS)])
    new = make(rows, pairs, source=extending(old, grow_test=grow, exclude_leaks=True))
    before, now = {sample: part for sample, part in where(old).items() if part != "excluded"}, where(new)
    assert len(now) == len(rows) and new.origin.added and not crosses(rows, pairs, new)
    assert all(now[sample] in (part, "excluded") for sample, part in before.items())
    assert all(now[sample] == "test" for sample, part in before.items() if part == "test")
    assert grow or all(before.get(sample) == "test" for sample, part in now.items() if part == "test")
    assert bool(new.origin.links) == any(now[sample] == "excluded" for sample in before)
    if new.origin.links:
        with pytest.raises(LeakingSplit):
            make(rows, pairs, source=extending(old, grow_test=grow))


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
