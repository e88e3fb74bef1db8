"""The paper's study, by the commands of docs/text-guided.md, on phantoms in some of its datasets' layouts."""

import shutil

import pytest
import torch
from busdata_trainers.engine.checkpoints import Checkpoint
from busdata_trainers.text_guided import backbone
from busdata_trainers.text_guided.learner import TextGuidedLearner

import busdata
from busdata.errors import BusdataError
from busdata.phantoms.layouts import LAYOUTS
from busdata.scoring.run import Run
from tests.trainers.text_guided.learners import saved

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


def train(manifests, name, row, **changes):
    settings = {"ablation": row, "steps_per_epoch": 2} | changes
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


def test_a_run_resumes_and_repeats_without_its_pretrained_files(manifests, tmp_path, monkeypatch):
    def stop(learner, progress, follow=TextGuidedLearner.after_step):
        follow(learner, progress)
        if progress.epoch:
            raise RuntimeError("stopped")

    saved(folder := tmp_path / "vit", "ViTModel")
    whole = train(manifests, "whole", "R6", backbone=str(folder))
    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="stopped"):
        patch.setattr(TextGuidedLearner, "after_step", stop)
        train(manifests, "resumed", "R6", backbone=str(folder))
    shutil.rmtree(folder)
    resumed = train(manifests, "resumed", "R6", backbone=str(folder))
    torch.testing.assert_close(*(Checkpoint.read(run.last).tensors for run in (whole, resumed)), rtol=0, atol=0)
    card = whole.card
    whole.last.unlink()
    assert train(manifests, "whole", "R6", backbone=str(folder), device="cpu").card == card
    with pytest.raises(BusdataError, match="holds a run with backbone"):
        train(manifests, "whole", "R6")


def test_folds_build_one_model_each_and_try_their_backbone_once(manifests, tmp_path, monkeypatch):
    def build(learner, *arguments, original=TextGuidedLearner.__init__):
        original(learner, *arguments)
        devices.append(next(learner.parameters()).device.type)

    def read(*arguments, original=backbone._read_transformers):
        reads.append(arguments)
        return original(*arguments)

    devices, reads = [], []
    monkeypatch.setattr(TextGuidedLearner, "__init__", build)
    monkeypatch.setattr(backbone, "_read_transformers", read)
    saved(folder := tmp_path / "vit", "ViTModel")
    busdata.split("cv", manifests=manifests, datasets=["bus-bra"], folds=2)
    settings = {"backbone": str(folder), "epochs": 1, "steps_per_epoch": 1}
    result = busdata.train(
        "text-guided", split="cv", fold="all", manifests=manifests, preset="smoke", settings=settings
    )
    assert (len(result.runs), devices.count("cpu"), len(reads)) == (2, 2, 3)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: path.write_text("<html>"), "is damaged"),
        (lambda path: torch.save({"weight": torch.ones(1)}, path), "lacks the tensor"),
    ],
)
def test_bad_weights_leave_no_run_folder(manifests, tmp_path, write, message):
    write(path := tmp_path / "USFM_latest.pth")
    with pytest.raises(BusdataError, match=message):
        train(manifests, "refused", "R6", backbone=str(path), blocks=(1, 1, 1))
    assert not (manifests.parent / "refused").exists()
