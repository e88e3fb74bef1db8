import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest
import torch
from busdata_trainers.engine import loop
from busdata_trainers.engine.checkpoints import Checkpoint
from busdata_trainers.engine.trainer import Validation
from filelock import FileLock
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from typer.testing import CliRunner

import busdata
from busdata import BusdataError
from busdata.cli import app
from busdata.errors import LeakingSplit
from busdata.phantoms.files import write_nrrd
from busdata.phantoms.sweeps import draw_volume
from busdata.scoring.run import Run, find_runs
from tests.scenes import phantom, save_stack
from tests.trainers.engine.studies import same_weights, write_stills

BRIEF = {"epochs": 1, "steps_per_epoch": 1, "size": 32}


def command(workspace, *words):
    return CliRunner().invoke(app, ["train", "ratnet", "--split=main", "--preset=smoke", f"-m{workspace}", *words])


def members(workspace, part):
    rows = pd.read_parquet(workspace / "splits" / "main.parquet")
    return [sample.rpartition("/")[2] for sample in rows["sample_id"][rows["part"] == part]]


@pytest.fixture
def own(data, workspace):
    """A study whose files a test may change."""
    busdata.audit(write_stills(data, 12), manifests=workspace)
    busdata.split("main", manifests=workspace, ratios="50/25/25")
    return data


def test_a_run_records_its_settings_data_prior_and_curves(study, tmp_path):
    (tmp_path / "own.toml").write_text("\ufeffepochs = 9\r\nseed = 3\r\nrasab = true\r\n", "utf-8")
    words = f"--config={tmp_path / 'own.toml'}", "--epochs=2", "--set=rasab=false", "--set=depths=[1,2,1,1]", "--json"
    before = torch.get_rng_state()
    result = json.loads(command(study, *words).stdout)
    assert torch.equal(torch.get_rng_state(), before)
    (run,) = find_runs(study / "runs" / result["folder"])
    assert run.card.changes == {"seed": 3, "rasab": False, "depths": [1, 2, 1, 1]}
    sizes = {part: len(members(study, part)) for part in ("train", "val")}
    assert run.card.counts == {"data": {"mask": sizes["train"], "box": 0, "val": sizes["val"], "unused": 0}}
    prior = json.loads((study / "priors" / "main.json").read_text())
    assert run.card.inputs["train"] == prior["inputs"]["train"]
    assert run.card.facts["prior"]["high_probability"] == prior["high_probability"]
    assert run.card.versions["torch"] == torch.__version__
    logged = EventAccumulator(str(run.folder / "tensorboard")).Reload().Scalars("loss")
    assert [one.value for one in logged] == pytest.approx(pd.read_csv(run.folder / "history.csv")["loss"].tolist())
    assert all((run.folder / name).read_bytes().startswith(b"\x89PNG") for name in ("curves.png", "overlays.png"))
    assert {one.state for one in busdata.status(manifests=study).artefacts} == {"current"}


def test_validation_picks_the_checkpoint(study, train, monkeypatch):
    scores, weights = iter([0.2, 0.6, 0.4]), []

    def validate(trainer, samples):
        assert sorted(samples.rows["path"].str.removeprefix("images/")) == members(study, "val")
        weights.append(next(trainer.learner.named_parameters())[1].detach().clone())
        return Validation(next(scores), len(samples))

    monkeypatch.setattr(loop, "validate", validate)
    (trained,) = train(settings=BRIEF | {"epochs": 5, "validate_every": 2}).runs
    best = Checkpoint.read(Run(trained.folder).best).tensors.values()
    assert (trained.dice, trained.epoch) == (0.6, 4)
    assert [any(torch.equal(one, tensor) for tensor in best) for one in weights] == [False, True, False]


def test_the_test_part_has_no_effect_on_the_weights(study, train, tmp_path):
    folders = []
    for name, start in (("one", 30), ("two", 40)):
        busdata.ingest(write_stills(tmp_path / name, 3, start), manifests=study)
        busdata.split(name, manifests=study, datasets=["data", name], holdout=[name])
        folders.append(train(split=name, settings=BRIEF).folder)
    assert same_weights(*folders)


def test_a_split_that_has_come_to_leak_is_refused(own, workspace, train):
    seeds = [int(members(workspace, part)[0][:3]) for part in ("train", "test")]
    save_stack(own / "bridge.tif", [phantom(seed).image for seed in seeds])
    with pytest.raises(LeakingSplit):
        train()
    assert command(workspace).exit_code == 1 and not (workspace / "runs").exists()


def test_a_missing_file_makes_the_split_stale(own, workspace, train):
    (own / "images" / (name := members(workspace, "train")[0])).unlink()
    with pytest.raises(BusdataError, match=f"stale.*{name}.*Restore the files"):
        train()


def test_a_prior_from_other_rows_and_a_folder_of_other_rows_are_refused(study, train):
    train(settings=BRIEF)
    shutil.copytree(study / "priors", study / "kept")
    busdata.split("main", manifests=study, ratios="50/25/25", seed=5, force=True)
    shutil.copytree(study / "kept", study / "priors", dirs_exist_ok=True)
    with pytest.raises(BusdataError, match="counted on other rows"):
        train(settings=BRIEF)
    busdata.prior("main", manifests=study)
    with pytest.raises(BusdataError, match="holds a run with other training or validation samples"):
        train(settings=BRIEF)


def test_each_fold_validates_once_with_its_own_prior(study, train):
    busdata.split("main", manifests=study, folds=3, force=True)
    with pytest.raises(BusdataError, match="--fold from 0–2, or --fold all"):
        train()
    train(fold=1, settings=BRIEF)
    result = train(fold="all", settings=BRIEF)
    assert [(one.fold, one.resumed_at) for one in result.runs] == [(0, 0), (1, 1), (2, 0)]
    seen = pd.concat(pd.read_parquet(run.folder / "seen.parquet") for run in find_runs(result.folder))
    assert sorted(seen["path"][seen["part"] == "val"].str.removeprefix("images/")) == members(study, "train")
    for run in find_runs(result.folder):
        prior = json.loads((study / "priors" / "main" / f"{run.card.fold}.json").read_text())
        assert prior["inputs"]["train"] == run.card.inputs["train"]


def test_a_dry_run_writes_nothing_and_its_disk_is_enough(study, train):
    def size():
        return sum(path.stat().st_size for at in ("runs", "cache/frames") for path in (study / at).rglob("*"))

    needs = train(dry_run=True).estimate
    assert size() == 0 and not (study / "priors").exists()
    assert needs.steps == train().runs[0].steps and needs.hours > 0 and needs.memory_bytes > 10**8
    assert size() <= needs.disk_bytes < 3 * size()


def test_a_folder_is_never_taken_from_its_owner(study, train, tmp_path):
    folder = train(settings=BRIEF, out=tmp_path / "run").folder
    with pytest.raises(BusdataError, match="holds a run with epochs 1, not 2"):
        train(settings=BRIEF | {"epochs": 2}, out=folder)
    with FileLock(folder / ".lock"), pytest.raises(BusdataError, match="Another command is training"):
        train(settings=BRIEF, out=folder)
    with pytest.raises(BusdataError, match="already exists"):
        train(settings=BRIEF, out=tmp_path)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--set=epoch=3"], "Did you mean epochs?"),
        (["--set=epochs"], "gives no value"),
        (["--epochs=0"], "epochs cannot be 0"),
        (["--learning-rate=nan"], "learning_rate cannot be nan"),
        (["--set=depths=[1,"], "not written as in TOML"),
        (["--config=absent.toml"], "absent.toml"),
        (["--preset=large"], "Choose from paper, small, smoke"),
        (["--fold=first"], "no fold 'first'"),
        (["--fold=0"], "It has no folds"),
        (["--dataset=other"], "no dataset other"),
    ],
)
def test_bad_requests_name_their_cause(study, words, message):
    result = command(study, *words)
    assert result.exit_code == 2 and message in result.stderr


def test_a_split_without_validation_is_refused(study, train):
    busdata.split("main", manifests=study, ratios="80/0/20", force=True)
    with pytest.raises(BusdataError, match="no validation image"):
        train()


def test_without_the_extra_the_message_names_it(study):
    script = "import sys; sys.modules['torch'] = None; from busdata.cli import app; app()"
    words = ["train", "ratnet", "--split", "main", "-m", study]
    result = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True)
    assert result.returncode == 2 and "pip install 'busdata[train]'" in result.stderr


def test_new_volumes_are_sliced_as_the_training_volumes_were(data, workspace, train, tmp_path):
    for seed in range(4):
        volume = draw_volume("benign", (6, 40, 48), seed)
        for name, voxels in ((seed, volume.voxels), (f"{seed}_mask", volume.mask.astype("uint8"))):
            write_nrrd(data / f"{name}.nrrd", voxels.transpose(1, 2, 0).copy(), (1, 1, 1))
    busdata.ingest(data, manifests=workspace, axes="sweep,lateral,depth")
    busdata.split("main", manifests=workspace, ratios="50/25/25")
    assert busdata.predict(train(settings=BRIEF).folder, data / "0.nrrd", out=tmp_path / "masks").frames == 6


def test_a_patient_known_from_a_splits_own_table_stays_seen(own, workspace, train, tmp_path):
    busdata.ingest(write_stills(tmp_path / "other", 2, 30), manifests=workspace)
    rows = [(f"data/images/{at:03}.png", "train" if at < 8 else "val", f"p{at}") for at in range(12)]
    rows += [("other/images/030.png", "train", "p0"), ("other/images/031.png", "test", "p31")]
    pd.DataFrame(rows).to_csv(tmp_path / "theirs.csv", header=["sample_id", "part", "patient_id"], index=False)
    busdata.leaks(tmp_path / "theirs.csv", manifests=workspace, fix="fixed")
    folder = train(split="fixed", datasets=["data"], settings=BRIEF).folder
    busdata.split("outer", manifests=workspace, holdout=["other"])
    assert list(busdata.evaluate(folder, split="outer", manifests=workspace).rows["seen"]) == ["training", "unseen"]


def test_another_splits_val_part_is_unseen(study, train, tmp_path):
    folder = train(settings=BRIEF).folder
    busdata.ingest(write_stills(tmp_path / "other", 6, 30), manifests=study)
    busdata.split("other", manifests=study, datasets=["other"], ratios="50/50/0")
    headline = busdata.evaluate(folder, split="other", manifests=study).headline
    assert (headline.seen, headline.samples) == ("unseen", 3)


def test_runs_on_other_datasets_have_their_own_priors_and_a_new_threshold_is_another_run(study, train, tmp_path):
    busdata.ingest(write_stills(tmp_path / "other", 6, 30), manifests=study)
    busdata.split("main", manifests=study, ratios="50/50/0", force=True)
    whole, part = (Run(train(datasets=chosen, settings=BRIEF).folder).card for chosen in ([], ["other"]))
    assert whole.facts["prior"]["suspicious"] != part.facts["prior"]["suspicious"]
    busdata.prior("main", manifests=study, threshold=0.8)
    with pytest.raises(BusdataError, match=r"threshold 0\.3, not 0\.8"):
        train(settings=BRIEF)
    with pytest.raises(BusdataError, match="counted on other rows"):
        train(datasets=["other"], settings=BRIEF)
