"""Each page's commands and Python blocks run, in their order, in a copy of the sandbox that is the page's own."""

import shutil
from contextlib import chdir
from dataclasses import replace

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import busdata
from busdata.cli import app
from tests.docs.pages import PAGES, mentions, steps
from tests.docs.sandbox import furnish

TEXTS = {name: path.read_text("utf-8") for name, path in PAGES.items()}
# Folders of the sandbox that a page makes itself, and so starts without.
MAKES = {
    "README.md": ["manifests", "masks"],
    "auditing.md": ["manifests"],
    "predicting.md": ["masks"],
    "python.md": ["manifests"],
    "splits.md": ["manifests/splits"],
    "text-guided.md": ["manifests/splits"],
}
# These find the leak that the sandbox has planted, and exit with 1. All others exit with 0.
LEAKING = [["busdata", "leaks", "their_split.csv"]]


@pytest.fixture(scope="module")
def at_smoke_size():
    """A request is checked as it is written and names its own folder, but takes two steps of the smoke preset."""
    from busdata_trainers import training

    run_training = training.run_training

    def shrunk(request, fold, out):
        if request.preset == "smoke":
            return run_training(request, fold, out)
        settings = request.learner.presets["smoke"]().changed({"epochs": 1, "steps_per_epoch": 2})
        return run_training(replace(request, settings=settings), fold, out or request.default_folder)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "run_training", shrunk)
        yield


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory, at_smoke_size):
    with chdir(folder := tmp_path_factory.mktemp("sandbox")):
        furnish()
    return folder


@pytest.mark.parametrize("page", [name for name, text in TEXTS.items() if any(steps(text))])
def test_the_page_runs(page, sandbox, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(sandbox, tmp_path, symlinks=True, dirs_exist_ok=True))
    for folder in MAKES.get(page, ()):
        shutil.rmtree(folder)
    names = {"busdata": busdata}
    for step in steps(TEXTS[page]):
        if isinstance(step, str):
            exec(compile(step, page, "exec"), names)
        else:
            result = CliRunner().invoke(app, step[1:], catch_exceptions=False)
            assert result.exit_code == int(step[:3] in LEAKING), f"{' '.join(step)}\n{result.output}"


def test_the_commands_and_options_in_sentences_exist():
    commands = get_command(app).commands
    named = [words for text in TEXTS.values() for words in mentions(text) if not words[1].startswith("-")]
    assert len(named) > 20
    for _, command, *words in named:
        known = {name for one in commands[command].params for name in (*one.opts, *one.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known, command


def test_what_is_taken_from_a_page():
    text = "```sh\npip install .\nbusdata audit 'a b' \\\n  --json  # it's so\n```\n```text\nbusdata no\n```\n"
    text += "```python\nx = 1\n```\n\n    busdata status\n\nSee `busdata verify --json`."
    assert list(steps(text)) == [["busdata", "audit", "a b", "--json"], "x = 1\n", ["busdata", "status"]]
    assert mentions(text) == [["busdata", "verify", "--json"]]


def test_loops_and_braces_are_expanded():
    text = "```sh\nfor n in 1 2; do\n  busdata split s$n\ndone\nbusdata compare ~/r{1,2}\n```"
    assert [words[1:] for words in steps(text)] == [["split", "s1"], ["split", "s2"], ["compare", "./r1", "./r2"]]
