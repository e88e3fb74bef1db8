"""Properties of every kind of split, over random duplicates, patients and series."""

import numpy as np
import pytest

from busdata.errors import LeakingSplit
from busdata.splits.plan import Source
from tests.splits.cohorts import KINDS, LABELS, links, pairs_of, reach, samples_of
from tests.splits.plans import extending, make, stills, where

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
    assert where(make(rows, pairs, [rows[0]["sample_id"]], source=Source("v1", made.table, shared=True))) == place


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
