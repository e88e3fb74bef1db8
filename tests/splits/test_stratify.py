"""Each part's share of the annotated samples and of the patients, whatever the mix of loops and stills."""

import numpy as np
import pandas as pd
import pytest

from busdata.errors import BusdataError
from tests.splits.cohorts import LABELS
from tests.splits.plans import extending, make, sizes, stills, where

OPTIONS = [{}, {"ratios": "80/20"}, {"folds": 3}, {"folds": 3, "ratios": "80/20"}, {"holdout": ["held"]}]


def loop(name, length, **columns):
    frames = stills("d", [f"{name}#{at}" for at in range(length)], series_id=f"d:{name}", **columns)
    return [frame | {"frame_index": at} for at, frame in enumerate(frames)]


def masked(count, **columns):
    return stills("d", count, supervision="mask", **columns)


def counted(made):
    return {part.name: part.counted for part in made.balance.parts}


def clinic(seed, long_masks):
    """Women with a few masked stills, some of whom also have a loop, and women with nothing but a loop or a still."""
    rng = np.random.default_rng(seed)
    with_ids = long_masks or seed % 2
    kinds = ["none", "box", "mask"] if long_masks else ["none", "box"]
    rows = []
    for woman in range(rng.integers(30, 60)):
        facts = {"label": str(rng.choice(LABELS)), "patient_id": f"d:{woman}" if with_ids else None}
        kind = rng.choice(["stills", "both", "loop", "bare"], p=[0.75, 0.08, 0.08, 0.09])
        if kind in ("stills", "both"):
            rows += stills("d", [f"{woman}-{at}" for at in range(rng.integers(1, 4))], supervision="mask", **facts)
        if kind in ("both", "loop"):
            rows += loop(f"{woman}-loop", rng.integers(20, 200), supervision=str(rng.choice(kinds)), **facts)
        if kind == "bare":
            rows += stills("d", [f"{woman}-bare"], **facts)
    return rows


def shares_of(rows, made):
    """For each part with a share: its masks, its women with masks, and its due of each."""
    table = pd.DataFrame(rows).query("supervision == 'mask' and dataset == 'd'")
    table["woman"] = table["patient_id"].astype("str").fillna(table["sample_id"])
    place = table["sample_id"].map(where(made)).map(lambda one: one if isinstance(one, str) else f"fold {one}")
    for part in made.balance.parts:
        if part.requested:
            own = table[place == part.name]
            assert (part.counted, part.groups) == (len(own), own["woman"].nunique())
            yield len(own), part.requested * len(table), part.groups, part.requested * table["woman"].nunique()


@pytest.mark.parametrize("seed", range(30))
def test_each_part_has_its_share_of_the_masks_and_the_women_in_any_order(seed):
    rows, options = clinic(seed, long_masks=False) + stills("held", 3), OPTIONS[seed % len(OPTIONS)]
    made = make(rows, seed=seed, **options)
    assert made.balance.counted == "images with masks" and made.balance.excluded == 0
    for masks, masks_due, women, women_due in shares_of(rows, made):
        assert abs(masks - masks_due) < 2
        assert women >= 2 and abs(women - women_due) <= max(women_due / 3, 1)
    assert make(rows[::-1], seed=seed, **options).table.digest == made.table.digest


@pytest.mark.parametrize("seed", range(20))
def test_masked_loops_neither_block_a_split_nor_leave_a_part_few_women(seed):
    rows = clinic(seed, long_masks=True) + stills("held", 3)
    made = make(rows, seed=seed, **OPTIONS[seed % len(OPTIONS)])
    for _, _, women, women_due in shares_of(rows, made):
        assert women >= max(women_due / 2, 2)


@pytest.mark.parametrize("seed", range(10))
def test_an_extension_restores_the_shares_of_the_masks(seed):
    rows = clinic(seed, long_masks=False)
    early = [row for row in rows if int(row["path"].split("-")[0]) < 15]
    old = make(early, seed=seed)
    new = make(rows, source=extending(old, grow_test=True))
    assert where(old).items() <= where(new).items()
    for masks, masks_due, women, women_due in shares_of(rows, new):
        assert abs(masks - masks_due) < 2 and women >= women_due / 2


def test_boxes_and_unannotated_images_are_shared_out_too():
    rows = masked(20) + stills("boxes", 100, supervision="box") + stills("bare", 200)
    parts = pd.Series(where(make(rows)))
    by_dataset = pd.crosstab(parts.index.str.split("/").str[0], parts)[["train", "val", "test"]]
    assert by_dataset.T.to_dict("list") == {"bare": [140, 30, 30], "boxes": [70, 15, 15], "d": [14, 3, 3]}


def test_boxes_are_counted_where_there_are_no_masks():
    made = make(stills("d", 20, supervision="box") + loop("a", 60))
    assert made.balance.counted == "images with annotations"
    assert counted(made) == {"train": 14, "val": 3, "test": 3} and sizes(made)["train"] == 74


def test_unannotated_loops_alone_are_divided_by_their_frames():
    made = make([frame for name in range(20) for frame in loop(name, 10)])
    assert made.balance.counted == "images" and sizes(made) == {"train": 140, "val": 30, "test": 30}


@pytest.mark.parametrize("seed", range(5))
def test_a_masked_loop_of_the_size_of_val_does_not_become_val(seed):
    made = make(masked(220) + loop("a", 60, supervision="mask") + loop("b", 120, supervision="mask"), seed=seed)
    assert where(made)["d/a#0"] == where(made)["d/b#0"] == "train"
    assert counted(made) == pytest.approx({"train": 280, "val": 60, "test": 60}, abs=4)


def test_a_few_stray_masks_are_passed_over_and_named():
    made = make(masked(2) + stills("bare", 38))
    assert sizes(made) == {"train": 28, "val": 6, "test": 6}
    assert made.balance.misses == (
        "The images with masks form only 2 groups, too few for every part to have one, "
        "so the shares are of all images.",
    )


def test_rare_masks_reach_every_part():
    made = make(masked(3) + stills("bare", 37))
    assert set(counted(made).values()) == {1} and sizes(made) == {"train": 28, "val": 6, "test": 6}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (masked(2), "takes 3 groups, and the 2 usable images with masks form only 2"),
        (masked(96, patient_id="d:1") + stills("e", 4, supervision="mask"), "would hold 2 of 100 images with masks"),
    ],
)
def test_a_refusal_counts_the_masks(rows, message):
    with pytest.raises(BusdataError, match=message):
        make(rows + loop("a", 60) + loop("b", 60))
