"""Files of each format version, as users keep them, still serve. If a test fails, mend the code and not the files."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from PIL import Image

import busdata
from busdata.priors.stored import StoredPrior
from busdata.scoring.evaluation import SCORED, Evaluation
from busdata.scoring.run import SEEN, Run
from busdata.store.folder import Store
from busdata.store.schemas import FINDINGS, GROUPS, OFFICIAL, PAIRS, SAMPLES, SPLIT
from busdata.store.tables import read_table

DATASETS, MODELS = ("bus-bra", "hospital"), ("ratnet", "text-guided")
ADDED_SINCE = {"comparable"}  # a dataset's table gains it when its files are next read, which precedes any use
TABLES = {
    "manifests/samples/bus-bra.parquet": SAMPLES,
    "manifests/samples/hospital.parquet": SAMPLES,
    "manifests/official/bus-bra.parquet": OFFICIAL,
    "manifests/pairs.parquet": PAIRS,
    "manifests/groups.parquet": GROUPS,
    "manifests/findings.parquet": FINDINGS,
    "manifests/splits/main.parquet": SPLIT,
    "runs/ratnet/seen.parquet": SEEN,
    "runs/text-guided/seen.parquet": SEEN,
    "evaluation/samples.parquet": SCORED,
}
STRAY_PIXELS = 5  # in a mask of hundreds: another processor may round a logit near 0 to the other side


@pytest.fixture(params=["v1", "v2"])
def frozen(request):
    return Path(__file__).with_name(request.param)


@pytest.fixture
def moved(frozen, tmp_path, monkeypatch):
    """Work in a copy, whose workspace has been told where its datasets now lie."""
    monkeypatch.chdir(shutil.copytree(frozen, tmp_path, dirs_exist_ok=True))
    for name in DATASETS:
        busdata.ingest(f"data/{name}", name=name, relocate=True)


@pytest.mark.parametrize("name", TABLES)
def test_a_table_opens_with_every_value(frozen, name):
    stored, table = pq.read_table(frozen / name), read_table(frozen / name, TABLES[name])
    assert json.loads(stored.schema.metadata[b"busdata"])["format_version"] == int(frozen.name[1:])
    assert set(TABLES[name].columns) - set(table.rows.columns) <= ADDED_SINCE
    assert len(stored) > 0 and table.arrow.select(stored.column_names).to_pylist() == stored.to_pylist()


def test_a_later_release_finds_every_file_intact_and_the_audit_whole(frozen):
    """In a process of its own, so that the version is raised before anything imports it."""
    script = """
import busdata.store.schemas
busdata.store.schemas.FORMAT_VERSION += 1
from busdata.auditing import stored_audit
from tests.frozen.test_versions import *
frozen = Path(sys.argv[1])
for name, schema in TABLES.items():
    assert read_table(frozen / name, schema).version == int(frozen.name[1:])
assert stored_audit(Store(frozen / "manifests")) and Run(frozen / "runs/ratnet").card
test_the_prior_opens(frozen)
test_the_evaluation_opens(frozen)
"""
    subprocess.run([sys.executable, "-c", script, frozen], cwd=frozen.parents[2], check=True)


def test_the_prior_opens(frozen):
    stored = StoredPrior(Store(frozen / "manifests"), "main")
    assert (stored.read().split, stored.read().threshold) == ("main", 0.3)
    assert np.array_equal(stored.heatmap(), np.load(frozen / "manifests/priors/main.npy"))


def test_the_evaluation_opens(frozen):
    evaluation = Evaluation.read(frozen / "evaluation")
    assert (evaluation.split, evaluation.part) == ("main", "test")
    assert evaluation.headline.metrics["dice"].value == pytest.approx(evaluation.rows["dice"].mean())


def test_the_workspace_is_current_and_clean(moved):
    assert busdata.leaks("main").clean
    status = busdata.verify()
    assert status.ok and {one.state for one in status.artefacts} == {"current"}
    assert {one.kind for one in status.artefacts} >= {"dataset", "split", "prior"}


def test_the_split_stays_current_under_other_ids(moved):
    Path("manifests/secret.key").unlink()
    busdata.ingest("data/hospital", new_key=True)
    assert [one.state for one in busdata.status().artefacts if one.kind == "split"] == ["current"]


@pytest.mark.parametrize("force", [False, True])
def test_the_same_split_made_again_is_still_that_of_its_runs(frozen, moved, force):
    made = busdata.split("main", ratios="50/25/25", train_only=["hospital"], force=force)
    assert read_table(made.path, SPLIT).digest == Run(frozen / "runs/ratnet").card.inputs["split"]


def test_the_decisions_still_apply(frozen, moved):
    assert busdata.audit().decisions["applies"].tolist() == [True] * 3
    assert Path("manifests/decisions.csv").read_bytes() == (frozen / "manifests/decisions.csv").read_bytes()


def test_the_key_gives_the_same_ids_and_exported_names(frozen, moved):
    ids, name = ["sample_id", "patient_id", "series_id", "links"], "manifests/samples/hospital.parquet"
    assert pq.read_table(name, columns=ids).to_pylist() == pq.read_table(frozen / name, columns=ids).to_pylist()
    (renamed,) = frozen.glob("manifests/renamed/*.csv")
    busdata.export("csv", split="main", out="export")
    exported = {path.stem for path in Path("export").rglob("case_*.png")}
    assert len(exported) == 2 and exported == set(pd.read_csv(renamed)["name"])


def test_the_split_and_its_prior_train_a_new_run(frozen, moved):
    prior = Path("manifests/priors/main.json").read_bytes()
    (run,) = busdata.train("ratnet", split="main", preset="smoke", settings={"epochs": 1}).runs
    assert Run(run.folder).card.inputs == Run(frozen / "runs/ratnet").card.inputs
    assert Path("manifests/priors/main.json").read_bytes() == prior


@pytest.mark.parametrize("model", MODELS)
def test_a_run_predicts_the_same_masks(frozen, model, tmp_path):
    result = busdata.predict(frozen / "runs" / model, frozen / "data/bus-bra", out=tmp_path / "masks", device="cpu")
    then, now = (
        np.stack([np.array(Image.open(folder / name)) > 0 for name in result.masks["mask"]])
        for folder in (frozen / "masks" / model, result.folder)
    )
    assert len(then) == 7 and 0.01 < then.mean() < 0.5
    assert (then != now).sum(axis=(1, 2)).max() <= STRAY_PIXELS


@pytest.mark.parametrize("model", MODELS)
def test_a_run_resumes(frozen, model, moved):
    folder = Path("runs", model)
    (run,) = busdata.train(model, split="main", preset="smoke", settings=Run(folder).card.settings, out=folder).runs
    assert (run.resumed_at, run.steps) == (58, 60)
    then, now = (pd.read_csv(root / folder / "history.csv") for root in (frozen, Path()))
    assert len(now) == 2 and now["loss"][0] == then["loss"][0] > now["loss"][1]


@pytest.mark.parametrize("model", MODELS)
def test_a_run_recognises_what_it_has_seen_by_its_fingerprints(frozen, model, tmp_path, monkeypatch):
    """The workspace is new and holds only edited copies, so neither names nor hashes can tell."""
    monkeypatch.chdir(tmp_path)
    seen = pd.read_parquet(frozen / "runs" / model / "seen.parquet").query("part == 'train'")["path"].iloc[0]
    for folder, path in {"images": seen, "masks": seen.replace("Images/bus", "Masks/mask")}.items():
        Path("copies", folder).mkdir(parents=True)
        Image.open(frozen / "data/bus-bra" / path).convert("L").rotate(180).save(f"copies/{folder}/turned.png")
    busdata.ingest("copies")
    rows = busdata.evaluate(frozen / "runs" / model, datasets=["copies"], out="scores", device="cpu").rows
    assert rows[["seen", "route"]].to_numpy().tolist() == [["training", "copy"]]
