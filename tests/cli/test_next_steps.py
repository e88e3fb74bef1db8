"""What a newcomer is told to do next, and after a plausible mistake."""

import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

import busdata
from busdata.cli import app
from tests.scenes import phantom, save_all, strangers


def call(line):
    return CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)


@pytest.fixture(autouse=True)
def scans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_all(tmp_path / "our scans", strangers(8) | {"copy.png": phantom(0).image})
    Path("theirs.csv").write_text("image,part\n000.png,train\n001.png,train\ncopy.png,test\n")


def test_the_printed_steps_can_be_pasted_and_bring_in_the_patients():
    audit = call("ingest 'our scans' --name ward -m 'my work'").stdout.partition("Next: busdata ")[2]
    ingest = call(audit).stdout.partition("in a table: busdata ")[2].splitlines()[0]
    Path("ids.csv").write_text("image,patient\ncopy.png,P0\n" + "".join(f"{n:03}.png,P{n}\n" for n in range(8)))
    assert "ward (folder): 9 images; 8 patients" in call(ingest.replace(" FILE", " ids.csv")).stdout
    summary = call(audit).stdout
    assert "--table" not in summary and call(summary.partition("Next: busdata ")[2]).exit_code == 0


@pytest.mark.parametrize("option", ["--table ids.csv", "--table=ids.csv", "--lesion-free"])
def test_audit_sends_a_datasets_options_to_ingest(option):
    result = call(f"audit 'our scans' {option}")
    assert result.exit_code == 2 and "Give it to busdata ingest" in result.stderr


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("split './our scans'", "has a slash"),
        ("split 80/20", "--ratios"),
        ("leaks theirs.csv --fix out/clean.csv", "has a slash"),
        ("leaks main", "Make one with busdata split"),
        ("export csv --split theirs.csv --out out", "busdata leaks theirs.csv --fix NAME"),
        ("prior theirs.csv", "busdata leaks theirs.csv --fix NAME"),
        ("evaluate manifests/runs/ratnet-main-small", "Make one with busdata train"),
    ],
)
def test_a_mistake_writes_no_split_and_names_the_way(line, advice):
    busdata.ingest("our scans")
    result = call(line)
    assert result.exit_code == 2 and advice in result.stderr and not Path("manifests/splits").exists()


def test_a_leak_offers_the_fix_until_it_is_taken():
    busdata.ingest("our scans")
    assert ["Add --fix" in call(f"leaks theirs.csv {more}").stdout for more in ("", "--fix clean")] == [True, False]


def test_a_result_in_the_place_of_its_name_gets_one_line():
    busdata.ingest("our scans")
    fixed = busdata.leaks(busdata.split("main"), fix="mended").fix
    with pytest.raises(busdata.BusdataError, match=r"^A split is given by its name, not as a Fix\. Pass its \.name"):
        busdata.prior(fixed)


def test_status_counts_folds_and_verify_ends_with_its_verdict():
    busdata.audit("our scans")
    busdata.split("cv", folds=2, ratios="78/22")
    assert "split cv: 7 in 2 folds, 2 test; fingerprint" in call("status").stdout
    assert call("verify").stdout.endswith("as they were ingested: 3 current.\n")
    Path("our scans/001.png").unlink()
    summary = call("verify").stdout
    assert "1 sample changed or went, such as our scans/001.png. Restore the files, or make a new split." in summary
    assert summary.endswith("Something is damaged, changed or gone: 3 stale.\n")


def test_an_export_lists_the_test_part_last_and_explains_its_black_masks():
    save_all(Path("our scans"), {f"{seed:03}_mask.png": phantom(seed).mask for seed in range(8)})
    busdata.ingest("our scans")
    busdata.split("main", ratios="56/22/22")
    summary = call("export csv --split main --out out").stdout
    assert "9 images: 5 train, 2 val, 2 test." in summary and "a picture viewer shows them black" in summary
