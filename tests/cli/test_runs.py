import json
import shutil
import sys
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

import busdata
from busdata.cli import app
from busdata.scoring.run import Run
from tests.scenes import phantom, save_all, strangers

RUN = Path("manifests/runs/ratnet-main-smoke")


def call(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def survey(command):
    """The exit code, and the state and detail of each run and evaluation."""
    result = call(command, "--json")
    found = [one for one in json.loads(result.stdout)["artefacts"] if one["kind"] in ("run", "evaluation")]
    return result.exit_code, {Path(one["name"]): f"{one['state']}: {one['detail']}" for one in found}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("trained")):
        save_all(folder / "data/images", strangers(12))
        save_all(folder / "data/masks", {f"{seed:03}.png": phantom(seed).mask for seed in range(12)})
        busdata.ingest("data")
        busdata.split("main")
        assert "its scores mean little" in call("train", "ratnet", "--split", "main", "--preset", "smoke").stdout
        busdata.evaluate(RUN)
    return folder


@pytest.fixture(autouse=True)
def in_a_copy(trained, tmp_path, monkeypatch):
    shutil.copytree(trained / "manifests", tmp_path / "manifests")
    monkeypatch.chdir(tmp_path)


def test_finished_runs_and_unfinished_folds_are_listed():
    fold = shutil.copytree(RUN, Path("manifests/runs/cv/fold-1"))
    Run(fold).write(replace(Run(fold).card, result=None))
    Run(fold).best.unlink()
    shutil.copytree(RUN, "manifests/runs/.unpublished")
    for command in ("status", "verify"):
        code, runs = survey(command)
        assert (code, set(runs)) == (0, {RUN, fold}) and runs[fold].startswith("partial")
        assert runs[RUN].startswith(f"current: Best validation Dice {Run(RUN).card.result['dice']:.3f}")


@pytest.mark.parametrize(
    "file", ["run.json", "best.safetensors", "last.safetensors", "seen.parquet", "fingerprints.parquet"]
)
def test_verify_names_a_damaged_file_and_status_a_lost_one(file):
    content = bytearray((RUN / file).read_bytes())
    content[len(content) // 2] ^= 1
    (RUN / file).write_bytes(content[: len(content) // 2] if file == "seen.parquet" else content)
    code, runs = survey("verify")
    assert code == 1 and runs[RUN].startswith("damaged") and file in runs[RUN]
    (RUN / file).unlink()
    assert survey("status")[1][RUN].startswith("current" if file == "last.safetensors" else "damaged")


def test_verify_names_a_damaged_evaluation():
    (RUN / "evaluations/main-test/samples.parquet").write_bytes(b"PAR1")
    code, found = survey("verify")
    assert code == 1 and found[RUN / "evaluations/main-test"].startswith("damaged")


def test_the_functions_cover_runs_and_evaluations_as_the_commands_do():
    assert [one.state for one in busdata.status().artefacts if one.kind == "run"] == ["current"]
    (RUN / "best.safetensors").write_bytes(b"junk")
    (RUN / "evaluations/main-test/samples.parquet").write_bytes(b"PAR1")
    verified = busdata.verify()
    assert not verified.ok
    assert [one.kind for one in verified.artefacts if one.state == "damaged"] == ["run", "evaluation"]


def test_a_run_goes_stale_with_its_split_and_fails_nothing():
    Path("manifests/decisions.csv").write_text("decision,sample\nexclude,data/images/000.png\n")
    assert survey("status")[1][RUN].startswith("stale: Its split main is stale")
    busdata.split("main", force=True)
    assert survey("status")[1][RUN].startswith("stale: Its split main has been replaced")
    Path("manifests/splits/main.parquet").unlink()
    code, runs = survey("verify")
    assert code == 0 and runs[RUN].startswith("stale: Its split main is gone")


def test_without_torch_verify_says_what_it_has_not_checked(monkeypatch):
    monkeypatch.delitem(sys.modules, "busdata_trainers.engine.checkpoints")
    monkeypatch.setitem(sys.modules, "torch", None)
    code, runs = survey("verify")
    assert code == 0 and "checkpoints were not checked" in runs[RUN]


@pytest.mark.parametrize("words", [["evaluate"], ["compare", RUN], ["predict", "--out", "masks"]])
def test_a_mistaken_run_is_answered_with_those_that_exist(words):
    words = [*words, RUN.name] + ["."] * (words[0] == "predict")
    assert call(*words).stderr == f"Error: There is no run at {RUN.name}. Choose from {RUN}.\n"


def test_a_folder_of_masks_is_sent_to_predictions(trained):
    result = call("evaluate", trained / "data/masks")
    assert result.exit_code == 2 and "give it with --predictions" in result.stderr


def test_results_stand_for_their_split_and_their_run(trained):
    split = busdata.split("main")
    training = busdata.train("ratnet", split=split, preset="smoke")
    assert busdata.evaluate(training, split=split).split == "main"
    assert busdata.predict(training, trained / "data/images/000.png", out="masks").files == 1
