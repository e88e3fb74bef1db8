import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from busdata_trainers.dataset import ManifestDataset
from busdata_trainers.engine.hardware import Hardware
from busdata_trainers.engine.trainer import Trainer, validate
from busdata_trainers.segmenter import Segmenter

from busdata.scoring.run import Run


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_train_and_validate_each_sample_once(study):
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    command += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "-m", "busdata", "train", "ratnet"]
    command += ["--split=main", "--preset=smoke", f"--manifests={study}", "--json", "--epochs=1", "--batch-size=5"]
    command += ["--micro-batch=2", "--set=steps_per_epoch=40", "--set=size=32", "--set=precision=float32"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stderr
    run = Run(Path(json.loads(result.stdout)["folder"]))
    val = ManifestDataset("main", "val", manifests=study, size=32, slices=3)._samples
    (row,) = pd.read_csv(run.folder / "history.csv").itertuples()
    assert run.card.hardware["processes"] == 2 and row.val_samples == len(val) and len(val) % 2
    alone = Hardware(torch.device("cpu"), bfloat16=False)
    assert 0 < row.val_dice == pytest.approx(validate(Trainer(Segmenter.load(run, alone).learner, alone), val).dice)
