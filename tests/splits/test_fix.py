from itertools import product

import numpy as np
import pandas as pd
import pytest

from busdata.errors import BusdataError
from busdata.splits.fix import as_one_split, fix_rows
from busdata.splits.leaks import find_leaks, linked_groups
from busdata.splits.split import Split
from tests.splits.cohorts import findings_of, split_of, tangle


def fixed_rows(split, errors=(), **groups):
    return fix_rows(split, pd.Series(groups), findings_of(*[("error", sample, "Broken.") for sample in errors]))


def places(rows):
    return {sample: part if pd.isna(fold) else fold for sample, part, fold in rows.iloc[:, :3].to_numpy().tolist()}


@pytest.mark.parametrize("seed", range(8))
def test_any_split_becomes_clean_and_keeps_its_test_part(seed):
    samples, pairs = tangle(seed)
    choices = ["test", 0, 1, 2, 0, 1, 2] if seed % 2 else ["test", "val", "val", *["train"] * 4]
    drawn = np.random.default_rng(seed).integers(len(choices), size=len(samples))
    split = split_of(**{sample: choices[at] for sample, at in zip(samples["sample_id"], drawn, strict=True)})
    result = fix_rows(split, linked_groups(samples, pairs), findings_of())
    before, after = places(split), places(result.rows)
    assert not find_leaks(samples, pairs, split).clean and find_leaks(samples, pairs, result.rows).clean
    assert all((before[sample] == "test") == (after[sample] == "test") for sample in before)
    assert sum(before[sample] != after[sample] for sample in before) == result.moved + result.beside_test
    assert fix_rows(split[::-1], linked_groups(samples, pairs), findings_of()).rows.equals(result.rows)


@pytest.mark.parametrize("seed", range(20))
def test_no_way_to_fill_every_fold_moves_fewer_images(seed):
    rng = np.random.default_rng(seed)
    group, fold = np.r_[0:5, rng.integers(5, size=20)], np.r_[0:3, rng.choice(3, 22, p=[0.7, 0.2, 0.1])]
    ids = [f"s{at}" for at in range(25)]
    result = fixed_rows(split_of(**dict(zip(ids, fold.tolist(), strict=True))), **dict(zip(ids, group, strict=True)))
    ways = (np.array(way) for way in product(range(3), repeat=5) if len(set(way)) == 3)
    assert result.moved == min((way[group] != fold).sum() for way in ways)
    assert result.rows["fold"].nunique() == 3


def test_ties_keep_the_sizes():
    result = fixed_rows(split_of(a="train", b="val", c="train", d="val"), a=0, b=0, c=1, d=1)
    assert places(result.rows) == {"a": "train", "b": "train", "c": "val", "d": "val"}


def test_every_change_has_its_reason():
    split = split_of(a="train", b="test", c="train", d="train", e="excluded")
    split = pd.concat([split, split_of(b="train")], ignore_index=True)
    result = fixed_rows(split, errors="bc", a=0, b=0, c=1, d=2, e=3, f=4)
    assert result.rows["part"].tolist() == ["excluded", "test", "excluded", "train", "excluded", "excluded"]
    assert result.rows["reason"].dropna().tolist()[:2] == ["It is linked to b in test.", "Broken."]
    assert (result.moved, result.beside_test, result.faulty) == (1, 1, 1)


def test_a_fix_that_would_empty_a_part_is_refused():
    with pytest.raises(BusdataError, match="too little is left to fill train"):
        fixed_rows(split_of(a="train", b="test"), a=0, b=0)


def test_rounds_become_folds():
    rounds = [split_of(a="val", b="train", c="train", d="test"), split_of(a="train", b="val", c="train", d="test")]
    rows, note = as_one_split([Split("cv", one, str(at)) for at, one in enumerate(rounds)])
    assert (places(rows), note) == ({"a": 0, "b": 1, "c": "train", "d": "test"}, None)
    assert places(as_one_split([Split("", split_of(a=1, b=2))])[0]) == {"a": 0, "b": 1}


def test_rounds_that_are_no_folds_need_a_choice():
    rounds = [
        Split("cv", split_of(a="val", b="val", c="train"), "x"),
        Split("cv", split_of(a="val", b="train", c="val"), "y"),
    ]
    with pytest.raises(BusdataError, match="--round: x, y"):
        as_one_split(rounds)
