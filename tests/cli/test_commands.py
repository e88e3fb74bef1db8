import json
import shutil
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from busdata.cli import app
from tests.scenes import phantom, save, save_all, strangers


@pytest.fixture
def busdata(workspace):
    return lambda *words: CliRunner().invoke(app, [*map(str, words), "-m", str(workspace)], catch_exceptions=False)


def test_the_main_flow_and_its_gates(busdata, data):
    save_all(data, strangers(12) | {"[bold]<script> é.png": phantom(0).image})
    audit = json.loads(busdata("audit", data, "--json").stdout)
    assert (audit["duplicate_groups"], audit["pair_counts"]) == (1, {"identical": 1})
    assert [busdata("audit", "--fail-on", level).exit_code for level in ("error", "warning", "info")] == [0, 1, 1]
    assert "detected duplicates only" in busdata("split", "main").stdout
    assert busdata("leaks", "main").exit_code == busdata("verify").exit_code == 0
    for path in data.glob("0*.png"):
        shutil.copy(data / "[bold]<script> é.png", path)
    assert busdata("verify").exit_code == 1
    leaking = busdata("leaks", "main")
    assert leaking.exit_code == 1 and "main leaks" in leaking.stdout


@pytest.mark.parametrize("words", [["ingest"], ["audit"], ["split", "x"], ["status"], ["verify"], ["sources"]])
def test_each_command_prints_text_or_one_json_object(busdata, data, words):
    busdata("ingest", save_all(data, strangers(8)))
    words = [*words, data] if words == ["ingest"] else words
    assert isinstance(json.loads(busdata(*words, "--json").stdout), dict)
    result = busdata(*words)
    assert result.exit_code == 0 and result.stdout.strip()


def test_names_stay_text_on_the_terminal(busdata, data):
    save(data / "fine.png", phantom(0).image)
    (data / "[red]:smile:\x1b[2J.png").touch()
    assert "[red]:smile:\\x1b[2J.png cannot be read" in busdata("ingest", data).stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["audit", "nowhere"], "nowhere does not exist"),
        (["audit"], "holds no dataset"),
        (["split", "main", "--ratios", "50/20"], "add up to 70"),
        (["leaks", "main"], "holds no dataset"),
    ],
)
def test_bad_input_is_one_message_and_exit_2(busdata, words, cause):
    result = busdata(*words, "--json")
    assert result.exit_code == 2 and cause in json.loads(result.stdout)["error"]
    assert result.stderr.count("\n") == 1 and cause in result.stderr


def test_the_demo_runs_twice_and_spares_other_folders(tmp_path):
    for _ in range(2):
        result = json.loads(CliRunner().invoke(app, ["demo", "--out", str(tmp_path / "demo"), "--json"]).stdout)
        assert result["leaks"]["clean"] and result["found_pairs"] == result["planted_pairs"] > 10
        assert [one["runs"][0]["resumed_at"] for one in result["trainings"].values()] == [0, 0]
        assert result["evaluation"]["headline"]["samples"] > 10
    assert CliRunner().invoke(app, ["demo", "--out", str(tmp_path)]).exit_code == 2


def test_help_imports_nothing_heavy():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "busdata", "--help"], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert "audit" in run.stdout and "typer" in imported and not imported & {"numpy", "pandas", "pyarrow", "cv2"}


@pytest.mark.parametrize("command", [[], ["split"], ["audit"]])
def test_help_shows_no_type_beside_a_flag(command):
    text = CliRunner().invoke(app, [*command, "--help"]).stdout
    assert "--help" in text and "<bool>" not in text and "<list[str]>" not in text
