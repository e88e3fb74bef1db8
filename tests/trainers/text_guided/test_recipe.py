"""The paper's study, by the commands of docs/text-guided.md, on phantoms in some of its datasets' layouts."""

import pytest
import torch
from busdata_trainers.engine.checkpoints import Checkpoint
from busdata_trainers.run import Run

import busdata
from busdata.phantoms.layouts import LAYOUTS

COUNTS = {"bus-bra": 10, "lus": 3, "videobus": 6, "bus-uc": 3}


@pytest.fixture(scope="module")
def manifests(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipe")
    for name, count in COUNTS.items():
        LAYOUTS[name](folder / name, count)
    manifests = folder / "manifests"
    busdata.audit([folder / name for name in COUNTS], manifests=manifests)
    busdata.split(
        "paper", manifests=manifests, holdout=["bus-uc"], ratios="70/30", organ="breast", boxes_train_only=True
    )
    return manifests


def train(manifests, name, row):
    settings = {"ablation": row, "steps_per_epoch": 2}
    out = manifests.parent / name
    return Run(
        busdata.train(
            "text-guided", split="paper", manifests=manifests, preset="smoke", settings=settings, out=out
        ).folder
    )


def test_the_rows_of_table_3_train_on_their_own_data_and_are_compared(manifests):
    first, last = (train(manifests, row, row) for row in ("R1", "R6"))
    used = [{name: (own["mask"], own["box"]) for name, own in run.card.counts.items()} for run in (first, last)]
    assert used == [
        {"bus-bra": (7, 0), "lus": (0, 0), "videobus": (0, 0)},
        {"bus-bra": (7, 0), "lus": (3, 0), "videobus": (0, 5)},  # one frame is unlabelled
    ]
    assert "bus-bra 10 (1,875), breast 0 (256)" in last.card.facts["notes"][-1]
    assert last.card.facts["paper_counts"]["videobus"] == {"paper": 25272, "found": 5}
    comparison = busdata.compare([first.folder, last.folder], datasets=["bus-uc"], manifests=manifests)
    assert comparison.samples == 3
    switches = ("channels", "tune_patches", "supporting", "text", "weak")
    assert [[one.settings[name] for name in switches] for one in comparison.entrants] == [[False] * 5, [True] * 5]


def test_the_same_seed_gives_the_same_weights(manifests):
    first, again = (Checkpoint.read(train(manifests, name, "R6").last).tensors for name in ("R6", "again"))
    torch.testing.assert_close(first, again, rtol=0, atol=0)
