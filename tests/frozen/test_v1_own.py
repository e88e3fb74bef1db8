"""A workspace of format 1 on a user's own data, whose patients came from a table or were guessed from the paths.

Release 0.1.0 wrote it from phantoms. If a test fails, mend the code and not the files.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import busdata
from busdata.questions import OpenQuestions
from busdata.scoring.run import Run
from tests.scenes import phantom, save

FROZEN = Path(__file__).with_name("v1-own")
DATASETS = ("listed", "clips", "edited", "named")


@pytest.fixture
def moved(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FROZEN, tmp_path, dirs_exist_ok=True))
    for name in DATASETS:
        busdata.ingest(f"data/{name}", name=name, relocate=True)


@pytest.fixture
def answered(moved):
    (question,) = busdata.audit().questions
    for call in question.answers[0].calls:
        busdata.ingest(**call)


def test_what_was_a_guess_is_asked_about(moved):
    with pytest.raises(OpenQuestions, match=r"named: .*Doe_1\.png and Doe_2\.png"):
        busdata.leaks("main")


def test_the_groups_the_split_the_prior_and_the_decision_are_as_they_were(answered):
    audit = busdata.audit()
    assert audit.groups.equals(pd.read_parquet(FROZEN / "manifests/groups.parquet").astype(audit.groups.dtypes))
    assert audit.decision_counts == {"relabel": 1} and "renamed-decision" not in audit.finding_counts
    assert busdata.leaks("main").clean
    status = busdata.verify()
    assert status.ok and {one.state for one in status.artefacts} == {"current"}
    assert {one.kind for one in status.artefacts} >= {"dataset", "split", "prior"}
    assert not audit.samples["patient_id"].str.contains("K007").any()


def test_the_run_resumes(answered):
    folder = Path("runs/ratnet")
    (run,) = busdata.train("ratnet", split="main", preset="smoke", settings=Run(folder).card.settings, out=folder).runs
    assert (run.resumed_at, run.steps) == (58, 60)


def test_the_run_knows_a_new_scan_of_its_patient_in_another_workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate("ab"):
        save(Path(f"listed/{name}.png"), phantom(seed).image)
        save(Path(f"listed/{name}_mask.png"), phantom(seed).mask > 0)
    Path("listed/labels.csv").write_text("image,patient\na,K007\nb,K100\n")
    busdata.ingest("listed")
    rows = busdata.evaluate(FROZEN / "runs/ratnet", datasets=["listed"], out="scores", device="cpu").rows
    assert rows["route"].fillna("none").tolist() == ["patient", "none"]


@pytest.mark.parametrize(("dataset", "name"), [("listed", "s1"), ("edited", "31")])
def test_the_run_knows_a_new_frame_of_its_series_in_another_workspace(tmp_path, monkeypatch, dataset, name):
    """The run has the first as a series, and the second as a patient that was guessed."""
    monkeypatch.chdir(tmp_path)
    for seed, stem in enumerate((f"{name}_new", "z9_new")):
        save(Path(f"{dataset}/{stem}.png"), phantom(seed).image)
        save(Path(f"{dataset}/{stem}_mask.png"), phantom(seed).mask > 0)
    busdata.ingest(dataset, pattern="{series}_{}")
    rows = busdata.evaluate(FROZEN / "runs/ratnet", datasets=[dataset], out="scores", device="cpu").rows
    assert rows["route"].fillna("none").tolist() == ["series", "none"]
