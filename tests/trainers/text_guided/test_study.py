import pandas as pd
import pytest
from busdata_trainers.text_guided.settings import paper
from busdata_trainers.text_guided.study import choose_rows

from busdata.errors import BusdataError

ROWS = pd.DataFrame(
    {
        "sample_id": [f"data/{number:03}" for number in range(120)],
        "split_group": [number // 4 for number in range(120)],
        "part": ["train"] * 100 + ["val"] * 20,
        "organ": None,
        "supervision": "mask",
        "boxes": [[[1, 1, 2, 2]]] * 120,
    }
)


def chosen(supervision, rows=ROWS, **changes):
    rows = choose_rows(paper().changed(changes), rows)
    return set(rows["sample_id"][rows["supervision"] == supervision])


def test_a_share_of_training_groups_is_reduced_to_boxes():
    reduced = ROWS[ROWS["sample_id"].isin(chosen("box", box_share=0.8))]
    assert reduced["part"].tolist() == ["train"] * 80
    assert set(reduced["split_group"].value_counts()) == {4}
    assert chosen("box") == set()
    assert len(chosen("box", ROWS.assign(split_group=range(120)), box_share=0.33)) == 33


def test_a_share_that_leaves_no_mask_is_named():
    assert len(chosen("box", box_share=0.97)) == 96
    with pytest.raises(BusdataError, match=r"box_share=0\.99, no training image"):
        chosen("box", box_share=0.99)


def test_the_seed_alone_decides_which():
    renumbered = ROWS[::-1].assign(split_group=-ROWS["split_group"])
    assert chosen("box", box_share=0.5) == chosen("box", renumbered, box_share=0.5)
    assert chosen("box", box_share=0.5) != chosen("box", box_share=0.5, seed=1)


def test_without_the_weak_branch_the_same_masks_train_alone():
    assert chosen("mask", box_share=0.8, weak=False) == chosen("mask", box_share=0.8)
    assert chosen("box", box_share=0.8, weak=False) == set()


def test_without_supporting_data_the_organ_of_interest_and_unnamed_ones_stay():
    rows = ROWS[:3].assign(organ=["breast", "liver", None])
    assert chosen("mask", rows, supporting=False) == {"data/000", "data/002"}
    assert chosen("mask", rows, supporting=False, organ="liver") == {"data/001", "data/002"}
