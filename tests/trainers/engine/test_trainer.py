from functools import partial

import numpy as np
import pytest
import torch
from busdata_trainers.data.batches import Batch
from busdata_trainers.engine.hardware import Hardware
from busdata_trainers.engine.trainer import Trainer
from busdata_trainers.learner import Learner, Progress
from busdata_trainers.settings import Settings
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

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
