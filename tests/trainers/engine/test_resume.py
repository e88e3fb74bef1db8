import os
import signal
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

import pandas as pd
import pytest
import torch
from busdata_trainers.engine.checkpoints import Checkpoint
from busdata_trainers.engine.hardware import open_hardware
from busdata_trainers.engine.trainer import Trainer
from busdata_trainers.ratnet.learner import RatNetLearner
from torch._inductor.exc import TritonMissing

import busdata
from busdata import BusdataError
from busdata.phantoms.sweeps import draw_video
from busdata.scoring.run import Run
from tests.scenes import save
from tests.trainers.engine.studies import same_weights

OFTEN = {"checkpoint_minutes": 0, "epochs": 2, "steps_per_epoch": 2, "micro_batch": 3, "size": 32}


class Killed(BaseException):
    pass


def on_call(patch, owner, name, number, act):
    """Let `act` take the result of one call."""
    original, calls = getattr(owner, name), count()

    def counted(*args, **kwargs):
        result = original(*args, **kwargs)
        return act(result) if next(calls) == number else result

    patch.setattr(owner, name, counted)


def kill(_):
    raise Killed


def history(folder):
    return pd.read_csv(folder / "history.csv").drop(columns="seconds")


def test_a_run_stopped_after_every_file_it_writes_ends_like_one_left_alone(study, train, tmp_path, monkeypatch):
    alone = train(settings=OFTEN, out=tmp_path / "alone")
    for stops in count():
        assert stops < 40
        with monkeypatch.context() as patch:
            on_call(patch, Path, "replace", stops % 7, kill)
            try:
                resumed = train(settings=OFTEN, out=tmp_path / "stopped")
                break
            except Killed:
                continue
    assert stops > 4 and resumed.runs[0].resumed_at > 0
    assert same_weights(alone.folder, resumed.folder)
    pd.testing.assert_frame_equal(history(alone.folder), history(resumed.folder))


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_process_resumes_to_the_same_weights(study, train, tmp_path):
    settings, out = OFTEN | {"steps_per_epoch": 12}, tmp_path / "killed"
    command = [sys.executable, "-m", "busdata", "train", "ratnet", "--split", "main", "--preset", "smoke"]
    command += ["-m", study, "--out", out, *(f"--set={name}={value}" for name, value in settings.items())]
    with subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": str(torch.get_num_threads())}) as process:
        while not (out / "last.safetensors").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGKILL)
    (resumed,) = train(settings=settings, out=out).runs
    assert 0 < resumed.resumed_at < resumed.steps
    assert same_weights(train(settings=settings, out=tmp_path / "alone").folder, out)


def test_a_finished_run_is_left_as_it_is_and_another_seed_gives_other_weights(study, train):
    first = train(settings=OFTEN)
    before = (first.folder / "last.safetensors").stat().st_mtime_ns
    again, other = train(settings=OFTEN | {"precision": "float32"}), train(settings=OFTEN | {"seed": 1})
    assert again.folder == first.folder and again.runs[0].resumed_at == 4
    assert (first.folder / "last.safetensors").stat().st_mtime_ns == before
    assert not same_weights(first.folder, other.folder)


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_last_checkpoint(study, train, tmp_path, monkeypatch):
    on_call(monkeypatch, RatNetLearner, "forward", 5, lambda terms: terms | {"loss": terms["loss"] * torch.nan})
    with pytest.raises(BusdataError, match=r"no longer finite by step 6\. The last good checkpoint.*--learning-rate"):
        train(out=tmp_path / "run")
    last = Checkpoint.read(tmp_path / "run" / "last.safetensors")
    assert last.state["step"] == 4 and all(tensor.isfinite().all() for tensor in last.tensors.values())


def test_weights_spoiled_by_an_epochs_last_step_are_not_saved(study, train, tmp_path, monkeypatch):
    def spoil(self, progress):
        next(self.parameters()).data[0] = torch.inf

    monkeypatch.setattr(RatNetLearner, "after_step", spoil)
    with pytest.raises(BusdataError, match="A weight was no longer finite"):
        train(settings={"steps_per_epoch": 1}, out=tmp_path / "run")
    assert not list((tmp_path / "run").glob("*.safetensors"))


def test_after_too_little_memory_a_smaller_micro_batch_resumes(study, train, tmp_path, monkeypatch):
    on_call(monkeypatch, Trainer, "step", 5, lambda _: torch.empty(2**45))
    with pytest.raises(BusdataError, match=r"ran out of memory.*--micro-batch"):
        train(out=tmp_path / "run")
    assert train(out=tmp_path / "run", settings={"micro_batch": 2}).runs[0].resumed_at == 4


def stopped(train, monkeypatch, out, step, **settings):
    with monkeypatch.context() as patch, pytest.raises(Killed):
        on_call(patch, Trainer, "step", step, kill)
        train(out=out, settings=settings)
    return out


def test_a_finished_run_needs_its_best_checkpoint_and_not_its_last(study, train):
    run = Run(train(settings=OFTEN).folder)
    run.last.unlink()
    assert train(settings=OFTEN).runs[0].resumed_at == 4 and not run.last.exists()
    run.best.unlink()
    with pytest.raises(BusdataError, match=r"best\.safetensors is missing"):
        train(settings=OFTEN)


def test_an_unfinished_run_is_scored_as_such_and_never_started_over(study, train, tmp_path, monkeypatch):
    settings = {"epochs": 3, "steps_per_epoch": 1, "size": 32}
    out = stopped(train, monkeypatch, tmp_path / "run", 2, **settings)
    evaluation = busdata.evaluate(out, manifests=study)
    assert not evaluation.subject.settings["finished"] and "has not finished" in "".join(evaluation.notes)
    Run(out).last.unlink()
    with pytest.raises(BusdataError, match="cannot resume"):
        train(out=out, settings=settings)


def test_a_changed_neighbour_without_a_mask_stops_a_resume(data, workspace, train, tmp_path, monkeypatch):
    def write(shade):
        for case in range(4):
            for at, frame in enumerate(draw_video("benign", 2, (64, 64), case)):
                save(data / f"case{case}" / f"frame_{at:03}.png", frame.image // (shade if at else 1))
                if not at:
                    save(data / f"case{case}" / "frame_000_mask.png", frame.mask)
        busdata.ingest(data, manifests=workspace, source="abus")
        busdata.split("main", manifests=workspace, ratios="50/50/0", force=True)
        busdata.prior("main", manifests=workspace)

    write(1)
    stopped(train, monkeypatch, tmp_path / "run", 1, **OFTEN)
    before = Run(tmp_path / "run").card.inputs
    write(2)
    now = Run(train(settings=OFTEN).folder).card.inputs
    assert before["frames"] != now["frames"]
    with pytest.raises(BusdataError, match="other training or validation samples"):
        train(settings=OFTEN, out=tmp_path / "run")


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (torch.AcceleratorError("CUDA error: out of memory"), "GPU ran out of memory"),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED"), "GPU ran out of memory"),
        (TritonMissing(None), "--set compile=false"),
    ],
)
def test_a_gpus_failures_name_their_fix(error, message):
    with pytest.raises(BusdataError, match=message), open_hardware():
        raise error
