from functools import partial

import numpy as np
import pytest
import torch
from busdata_trainers.data.batches import Batch
from busdata_trainers.engine.checkpoints import Checkpoint
from busdata_trainers.engine.hardware import Hardware
from busdata_trainers.engine.schedule import learning_rate
from busdata_trainers.engine.trainer import Trainer
from busdata_trainers.learner import Learner, Progress
from busdata_trainers.settings import Settings
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from busdata import BusdataError

BASE = Settings(size=32, epochs=10, batch_size=7, learning_rate=0.1)


class Gain(Learner):
    """Its loss is the mean grey times one weight."""

    def __init__(self, settings):
        super().__init__(settings, {})
        self.gain = nn.Parameter(torch.ones(()))

    @classmethod
    def describe(cls, settings, study):
        return {}

    def forward(self, batch, progress):
        return {"loss": self.logits(batch.images, batch.organs).mean()}

    def logits(self, images, organs):
        return self.gain * images


def trainer_of(changes, rank=0, processes=1):
    trainer = Trainer(Gain(BASE.changed(changes)), Hardware(torch.device("cpu"), False))
    trainer.hardware = Hardware(torch.device("cpu"), False, rank, processes)
    return trainer


@pytest.mark.parametrize("micro_batch", [None, 1, 3])
def test_forward_passes_add_up_to_the_whole_batchs_gradient(micro_batch):
    trainer = trainer_of({"micro_batch": micro_batch})
    greys = [torch.from_numpy(own**2).view(-1, 1, 1, 1) for own in trainer.micro_batches(np.arange(7))]
    terms = trainer.step([Batch(one, one, one, (None,) * len(one), len(one)) for one in greys], Progress(0, 1), 0)
    assert terms["loss"] == pytest.approx(13)  # the mean of 0, 1, 4, ... 36
    assert trainer.optimiser.state[trainer.learner.gain]["exp_avg"] == pytest.approx(0.1 * 13)


@given(st.integers(4, 40), st.integers(1, 4), st.integers(1, 9))
def test_the_processes_share_a_step_whole(size, processes, micro_batch):
    trainers = [trainer_of({"micro_batch": micro_batch}, rank, processes) for rank in range(processes)]
    passes = [own for trainer in trainers for own in trainer.micro_batches(np.arange(size))]
    assert sorted(np.concatenate(passes)) == list(range(size))
    assert all(0 < len(own) <= micro_batch for own in passes)


def test_the_rate_warms_up_then_follows_a_cosine():
    settings = BASE.changed({"warmup_epochs": 2, "final_learning_rate": 0.02})
    rates = [learning_rate(0.1, settings, step, 5, []) for step in (0, 4, 9, 10, 30, 50)]
    assert rates == pytest.approx([0.01, 0.05, 0.1, 0.1, 0.06, 0.02])


def test_a_plateau_cuts_the_rate_tenfold_once_a_lesion_has_been_found():
    settings, scores = BASE.changed({"schedule": "plateau", "patience": 2}), [0, 0, 0, 0.5, 0.4, 0.5, 0.6, 0.1, 0.2]
    rates = [learning_rate(1, settings, 0, 5, scores[:done]) for done in range(3, 10)]
    assert rates == pytest.approx([1, 1, 1, 0.1, 0.1, 0.1, 0.01])


def test_a_flipped_bit_in_a_checkpoint_is_named_or_harmless(tmp_path):
    path, tensors = tmp_path / "last.safetensors", {"a": torch.arange(6.0).view(2, 3).T, "b": torch.tensor(4)}
    Checkpoint(tensors, {"step": 12}).write(path)
    intact, named = path.read_bytes(), 0
    for at in range(len(intact)):
        path.write_bytes(intact[:at] + bytes([intact[at] ^ 1 << at % 8]) + intact[at + 1 :])
        try:
            found = Checkpoint.read(path)
        except BusdataError as error:
            named += "is damaged" in str(error)
        else:
            assert found.state == {"step": 12} and all(torch.equal(found.tensors[key], tensors[key]) for key in "ab")
    assert named > 0.9 * len(intact)


def test_each_run_compiles_its_step_once_and_validates_eagerly(monkeypatch):
    class Layered(Gain):
        def __init__(self, settings):
            super().__init__(settings)
            self.layer = Square()

        def logits(self, images, organs):
            return self.layer(self.gain * images)

    class Square(nn.Module):
        def forward(self, values):
            return values * values

    graphs = []
    counting = partial(torch.compile, backend=lambda graph, _: graphs.append(graph) or graph.forward)
    monkeypatch.setattr(torch, "compile", counting)
    for _ in range(2):
        trainer = Trainer(Layered(BASE.changed({"compile": True})), Hardware(torch.device("cpu"), False))
        whole, rest = (Batch(*[torch.ones(count, 1, 2, 2)] * 3, (None,) * count, count) for count in (7, 3))
        for step in range(2):
            trainer.step([whole], Progress(0, 1), step)
            trainer.logits(rest)
    assert len(graphs) == 2
