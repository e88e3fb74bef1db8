import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("torch")

import torch
from busdata_trainers.engine.checkpoints import Checkpoint
from typer.testing import CliRunner

import busdata
from busdata.cli import app
from busdata.errors import BusdataError
from busdata.phantoms.files import write_nrrd
from busdata.phantoms.sweeps import draw_volume
from tests.predicting.threshold import SIZE, Threshold
from tests.scoring.cases import values, write_run, write_stills

LEVEL = 100.5


@pytest.fixture(scope="module")
def sweeps(tmp_path_factory):
    """Four volumes in two folds and a test part. A slice's mask is the bright pixels of the slice after it."""
    folder = tmp_path_factory.mktemp("sweeps")
    for seed in range(4):
        image = draw_volume("benign", (5, SIZE, SIZE), seed).voxels
        write_nrrd(folder / "data" / f"P{seed}.nrrd", image)
        write_nrrd(folder / "data" / f"P{seed}_mask.nrrd", (image[[1, 2, 3, 4, 4]] > LEVEL).astype(np.uint8))
    busdata.ingest(folder / "data", manifests=folder / "manifests")
    rows = busdata.split("main", manifests=folder / "manifests", folds=2, ratios="50/0/50").rows
    files = [sorted({one[5:7] for one in rows["sample_id"][rows["fold"].isin([fold])]}) for fold in (0, 1)]
    return folder / "manifests", files


@pytest.fixture
def model(sweeps, monkeypatch):
    monkeypatch.setattr("busdata_trainers.segmenter.learner_of", lambda model: Threshold)

    def write(folder, fold=0, level=LEVEL, **card):
        manifests, files = sweeps
        run = write_run(folder, manifests, files[1 - fold], files[fold], fold, facts={"slice": 2}, **card)
        Checkpoint({"level": torch.tensor([float(level)])}, {}).write(run.best)
        return folder

    return write


def test_a_run_is_scored_on_its_test_part_with_each_slice_between_its_neighbours(sweeps, model, tmp_path):
    result = busdata.evaluate(model(tmp_path / "run"), manifests=sweeps[0], micro_batch=3)
    assert (result.headline.samples, result.headline.groups, result.routes) == (10, 2, {})
    assert values(result.headline)["dice_volume"] == 1 and values(result.headline)["hd95_mm"] == 0
    assert result.folder == tmp_path / "run" / "evaluations" / "main-test"


def test_folds_each_score_the_test_part_or_their_own_fold(sweeps, model, tmp_path):
    model(tmp_path / "run/fold-0"), model(tmp_path / "run/fold-1", fold=1, level=255)
    test, val = (busdata.evaluate(tmp_path / "run", manifests=sweeps[0], part=part) for part in (None, "val"))
    assert (len(test.rows), test.headline.samples, values(test.headline)["dice"]) == (20, 10, 0.5)
    assert (len(val.rows), val.headline.samples, val.headline.seen) == (10, 10, "validation")
    assert val.rows.groupby("fold")["dice"].mean().tolist() == [1, 0]


def test_training_samples_give_no_headline(sweeps, model, tmp_path):
    arguments = ["evaluate", str(model(tmp_path / "run")), "-m", str(sweeps[0]), "--part", "train"]
    assert "has seen every one of these samples" in CliRunner().invoke(app, arguments).output


def test_another_workspace_needs_a_dataset_named(model, study, tmp_path):
    with pytest.raises(BusdataError, match=r"split main is not in .* --dataset: data"):
        busdata.evaluate(model(tmp_path / "run"), manifests=study)
    result = busdata.evaluate(tmp_path / "run", manifests=study, datasets=["data"])
    assert (result.part, result.split, result.headline.samples) == ("all", None, 7)


def test_a_dataset_outside_the_split_is_scored_whole(model, study, tmp_path):
    busdata.split("main", manifests=study, ratios="50/25/25")
    busdata.ingest(write_stills(tmp_path / "later", ["benign/1", "normal/5"]), manifests=study)
    result = busdata.evaluate(model(tmp_path / "run"), manifests=study, datasets="later")
    assert result.rows["sample_id"].tolist() == ["later/benign/1.png", "later/normal/5.png"]


def test_predict_then_evaluate_gives_the_runs_own_scores(sweeps, model, tmp_path):
    run = model(tmp_path / "run", level=90)
    masks = busdata.predict(run, sweeps[0].with_name("data"), out=tmp_path / "masks").folder
    theirs = busdata.evaluate(predictions=masks, split="main", manifests=sweeps[0])
    assert 0 < values(theirs.headline)["dice"] < 1
    assert theirs.headline.metrics == busdata.evaluate(run, manifests=sweeps[0]).headline.metrics


def test_a_read_only_run(sweeps, model, tmp_path, monkeypatch):
    run, access = model(tmp_path / "run"), os.access
    monkeypatch.setattr(os, "access", lambda path, mode: path != run and access(path, mode))  # root may write anywhere
    with pytest.raises(BusdataError, match=r"read-only.*--out"):
        busdata.evaluate(run, manifests=sweeps[0])
    out = busdata.evaluate(run, manifests=sweeps[0], out=tmp_path / "out").folder
    assert busdata.compare([out, run], manifests=sweeps[0]).entrants[1].evaluation.is_relative_to(sweeps[0])
    assert not (run / "evaluations").exists()


def test_compare_evaluates_what_is_new_or_stale(sweeps, model, tmp_path):
    runs = [model(tmp_path / "a", settings={"seed": 0}), model(tmp_path / "b", settings={"seed": 1})]
    printed = CliRunner().invoke(app, ["compare", *map(str, runs), "-m", str(sweeps[0])]).output
    assert "seed" in printed and "1.000 ± 0.000" in printed
    stamp = (kept := runs[0] / "evaluations/main-test/summary.json").stat().st_mtime_ns
    model(runs[1], level=255, settings={"seed": 1})
    _, second = busdata.compare(runs, manifests=sweeps[0]).entrants
    assert (second.settings, second.against_first["dice"].value) == ({"seed": 1}, -1)
    assert kept.stat().st_mtime_ns == stamp
    script = "import busdata, sys; print(busdata.compare(sys.argv[2:], manifests=sys.argv[1]).samples, *sys.modules)"
    compared, *imported = subprocess.check_output([sys.executable, "-c", script, sweeps[0], *runs], text=True).split()
    assert int(compared) == second.scores.samples and "torch" not in imported


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_count_each_sample_of_a_trained_model_once(sweeps, tmp_path):
    run = busdata.train(
        "ratnet", split="main", fold=0, manifests=sweeps[0], preset="smoke", out=tmp_path / "run"
    ).folder
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    command += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "-m", "busdata", "evaluate", str(run)]
    command += [f"--manifests={sweeps[0]}", "--json", "--device=cpu", "--micro-batch=1", "--part=all"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stderr
    shared = pd.read_parquet(f"{json.loads(result.stdout)['folder']}/samples.parquet")
    alone = busdata.evaluate(run, manifests=sweeps[0], device="cpu", micro_batch=1, part="all").rows
    assert shared["seen"].value_counts().to_dict() == {"unseen": 10, "training": 5, "validation": 5}
    assert shared["true_positives"].tolist() == pytest.approx(alone["true_positives"].tolist(), abs=2)
