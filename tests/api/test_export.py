import csv
import json
import shutil

import pytest
from typer.testing import CliRunner

import busdata
from busdata import BusdataError
from busdata.cli import app
from busdata.errors import LeakingSplit
from busdata.ingestion import decode
from busdata.media.stack import Clip
from busdata.store.folder import Store
from busdata.store.schemas import SPLIT
from tests.scenes import phantom, save, save_all, strangers


@pytest.fixture
def made(data, workspace):
    busdata.ingest(save_all(data, strangers(4)), manifests=workspace)
    return busdata.split("v1", manifests=workspace, ratios="50/50/0")


@pytest.fixture
def export(workspace, tmp_path):
    return lambda out=tmp_path / "out", **options: busdata.export(
        "csv", split="v1", out=out, manifests=workspace, **options
    )


def test_the_command(made, workspace, tmp_path):
    def run(format, out, *more):
        return CliRunner().invoke(
            app, ["export", format, "--split", "v1", "--out", str(out), "-m", str(workspace), *more]
        )

    shown = run("folders", tmp_path / "a").output
    assert "Exported 4 images: 2 train, 2 val." in shown and "detected duplicates only" in shown
    assert json.loads(run("csv", tmp_path / "b", "--json").stdout)["supervision"] == {"none": 4}
    refused = run("yolo", tmp_path / "c")
    assert refused.exit_code == 2 and "Choose from nnunet, monai" in refused.output


def test_a_stale_split_is_refused(made, data, export, tmp_path):
    save(data / "000.png", phantom(9).image)
    with pytest.raises(BusdataError, match="is stale"):
        export()
    assert not (tmp_path / "out").exists()


def test_a_split_that_has_come_to_leak_is_refused(made, data, export, tmp_path):
    first, second = (made.rows["sample_id"][made.rows["part"] == part].iloc[0] for part in ("train", "val"))
    shutil.copy(tmp_path / second, data / "later.png")
    shutil.copy(tmp_path / first, data / "other.png")
    (data / "table.csv").write_text("image,patient\nlater.png,P1\nother.png,P1")
    with pytest.raises(LeakingSplit):
        export()
    assert not (tmp_path / "out").exists()


def test_a_file_that_changes_during_the_export_stops_it(made, export, tmp_path, monkeypatch):
    monkeypatch.setattr(decode, "open_frames", lambda *given: Clip(iter([phantom(0).image])))
    with pytest.raises(BusdataError, match=r"data/001\.png can no longer be read: it changed after the audit"):
        export()
    assert {path.name for path in tmp_path.iterdir()} == {"data", "manifests"}


def test_later_samples_are_counted(made, data, export):
    save(data / "later.png", phantom(9).image)
    result = export()
    assert (result.cases, result.left_out) == (4, {"newer than the split": 1})


def test_the_splits_reasons_leave_as_fixed_words(data, workspace, export, tmp_path):
    save_all(data, strangers(6) | {"copy.png": phantom(0).image})
    held_out = save_all(tmp_path / "held", {"twin.png": phantom(1).image})
    busdata.ingest([data, held_out], manifests=workspace)
    busdata.split("v1", manifests=workspace, holdout=["held"], dedupe=True)
    assert export().left_out == {
        "excluded by the split: copy of another image": 1,
        "excluded by the split: linked to held-out data": 1,
    }


def test_the_card_owns_up_to_rejected_pairs(made, data, workspace, export):
    save(data / "mirror.png", phantom(0).image[:, ::-1])
    (workspace / "decisions.csv").write_text("decision,sample,other\nreject,data/000.png,data/mirror.png\n")
    assert "ignores 1 detected pair" in (export().path / "README.md").read_text("utf-8")


def test_an_export_stays_out_of_the_data(made, data, export):
    with pytest.raises(BusdataError, match="lies inside the dataset data"):
        export(data / "exports" / "v1")
    assert not (data / "exports").exists()


def test_names_stay_text(workspace, export, tmp_path):
    root = save_all(tmp_path / "=1+1 <b>", strangers(2))
    (root / "table.csv").write_text("image,patient,label\n000.png,P1,@SUM(A1)\n001.png,P2,-2+3")
    busdata.ingest(root, manifests=workspace)
    busdata.split("v1", manifests=workspace, ratios="50/50/0")
    result = export(keep_names=True)
    rows = list(csv.DictReader((result.path / "samples.csv").read_text("utf-8").splitlines()))
    assert [row["source_label"] for row in rows] == ["'@SUM(A1)", "'-2+3"]
    assert [rows[0][name] for name in ("dataset", "sample_id")] == ["'=1+1 <b>", "'=1+1 <b>/000.png"]
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    card = (result.path / "README.md").read_text("utf-8")
    assert r"| =1+1 \<b\> |" in card and "detected duplicates only" not in card


def test_the_card_has_the_digests_and_the_caveat(made, workspace, export):
    card, table = (export().path / "README.md").read_text("utf-8"), Store(workspace).read(SPLIT, "v1")
    assert table.digest in card and table.parameters["fingerprint"] in card
    assert "missing in hospital1, so the split is free of detected duplicates only" in card


def test_real_data(real_data, workspace, export):
    busdata.ingest([real_data / "bus-uclm", real_data / "breast"], manifests=workspace)
    busdata.split("v1", manifests=workspace)
    result = export(datasets=["bus-uclm"])
    assert (result.cases, result.left_out) == (16, {"excluded by the split: mask that does not fit its image": 3})
    card = (result.path / "README.md").read_text("utf-8")
    assert "CC BY 4.0" in card and "Vallez et al. 2025" in card and "Pawłowska" not in card
