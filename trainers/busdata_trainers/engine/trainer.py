"""A model with its optimiser on a device: one training step, and the validation that picks the checkpoint."""

import math
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from busdata.arrays import Integers
from busdata.errors import BusdataError
from busdata_trainers.data.batches import Batch, Samples
from busdata_trainers.engine.hardware import Hardware
from busdata_trainers.learner import Learner, Progress
from busdata_trainers.settings import Settings

OPTIMISER_PREFIX = "optimiser/"  # begins the names of its tensors in a checkpoint
PIXELS = (1, 2, 3)  # the axes of one sample's map


class Trainer:
    """Steps a learner's optimiser, and gives and takes back all the tensors that a checkpoint must hold."""

    def __init__(self, learner: Learner[Any], hardware: Hardware) -> None:
        self.learner = learner.to(hardware.device)
        self.hardware = hardware
        self.settings: Settings = learner.settings
        if self.settings.batch_size < hardware.processes:
            raise BusdataError(
                f"A batch of {self.settings.batch_size} cannot be shared by {hardware.processes} processes. "
                "Raise --batch-size, or start fewer."
            )

        self._compiled = hardware.cuda if self.settings.compile is None else self.settings.compile
        if self._compiled:
            torch.compiler.reset()  # or each fold would count against one limit of recompilations
            for network in learner.networks():
                network.compile()

        groups = []
        self._parameters: list[Tensor] = []  # a checkpoint numbers them in this order
        for parameters, rate in learner.learning_rates():
            if parameters:
                groups.append({"params": parameters, "lr": rate, "highest": rate})
                self._parameters.extend(parameters)
        self.optimiser = torch.optim.AdamW(groups, weight_decay=self.settings.weight_decay, fused=True)
        self._distributed = DistributedDataParallel(learner) if hardware.processes > 1 else None

    def micro_batches(self, samples: Integers) -> list[Integers]:
        """This process's share of a step's samples, in forward passes of near equal size."""
        share = samples[self.hardware.rank :: self.hardware.processes]
        largest = self.settings.micro_batch or len(share)
        return np.array_split(share, math.ceil(len(share) / largest))

    def step(self, batches: Iterable[Batch], progress: Progress, number: int) -> dict[str, Tensor]:
        """Take step `number` of the run, on this process's `batches`.

        Returns the loss terms, which add up, over the processes, to the means of the whole step.
        """
        hardware = self.hardware
        model = self._distributed or self.learner
        passes = list(batches)
        totals: dict[str, Tensor] = {}
        self.learner.train()
        for index, batch in enumerate(passes):
            seed(self.settings.seed, number, hardware.rank, index)
            weight = len(batch) / self.settings.batch_size
            with self._gradient_sync(is_last=index == len(passes) - 1):
                with hardware.autocast():
                    terms = model(batch.to(hardware.device), progress)
                loss = terms["loss"] * (weight * hardware.processes)  # the processes' gradients are averaged
                loss.backward()
            for name, term in terms.items():
                totals[name] = totals.get(name, 0) + term.detach().float() * weight
        if self.settings.clip_norm:
            nn.utils.clip_grad_norm_(self._parameters, self.settings.clip_norm)
        self.optimiser.step()
        self.optimiser.zero_grad()
        self.learner.after_step(progress)
        return totals

    def _gradient_sync(self, is_last: bool) -> AbstractContextManager[Any]:
        """Let the processes exchange their gradients only in a step's last pass."""
        if self._distributed and not is_last:
            return self._distributed.no_sync()
        return nullcontext()

    def logits(self, batch: Batch) -> Tensor:
        """Predict, uncompiled: validation has batches of several sizes, and each would be compiled anew."""
        self.learner.eval()
        with (
            torch.no_grad(),
            self.hardware.autocast(),
            torch.compiler.set_stance("force_eager") if self._compiled else nullcontext(),
        ):
            return self.learner.logits(batch.images, batch.organs)

    def broadcast_buffers(self) -> None:
        """Give every process the leader's batch statistics, which are those that are saved."""
        if self._distributed:
            for buffer in self.learner.buffers():
                distributed.broadcast(buffer, 0)

    def is_finite(self) -> bool:
        return all(bool(tensor.isfinite().all()) for tensor in self.learner.state_dict().values())

    def tensors(self) -> dict[str, Tensor]:
        """The learner's state dict, with the optimiser's moments."""
        moments = {}
        for index, parameter in enumerate(self._parameters):
            for name, tensor in self.optimiser.state[parameter].items():
                moments[f"{OPTIMISER_PREFIX}{index}/{name}"] = tensor
        return self.learner.state_dict() | moments

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        """Load what `tensors` gave."""
        weights = {key: tensor for key, tensor in tensors.items() if not key.startswith(OPTIMISER_PREFIX)}
        self.learner.load_state_dict(weights)
        for key, saved in tensors.items():
            if key in weights:
                continue
            _, index, name = key.split("/")
            parameter = self._parameters[int(index)]
            # The fused optimiser walks a parameter and its moments in step, so they must lie alike in memory.
            moment = parameter.new_empty(()) if name == "step" else torch.empty_like(parameter)
            self.optimiser.state[parameter][name] = moment.copy_(saved)


def seed(*entropy: int) -> None:
    """Seed torch from a place in the run, so that a checkpoint needs no generator's state."""
    state = np.random.SeedSequence(entropy).generate_state(1)
    torch.manual_seed(int(state[0]))


@dataclass(frozen=True)
class Validation:
    dice: float  # at the training size, as a mean over the stills and whole series that have a lesion
    samples: int


def validate(trainer: Trainer, samples: Samples) -> Validation:
    """Score the model on `samples`. The processes share them, with no padding, so that each counts once."""
    hardware = trainer.hardware
    settings = trainer.settings
    trainer.broadcast_buffers()
    share = np.arange(hardware.rank, len(samples), hardware.processes)
    batch_size = settings.micro_batch or math.ceil(settings.batch_size / hardware.processes)

    counts = [torch.zeros(0, 3, dtype=torch.int64, device=hardware.device)]  # a process may have no sample
    for batch in samples.batches_of(share, batch_size):
        batch = batch.to(hardware.device)
        found = trainer.logits(batch) > 0
        true = batch.masks > 0
        counts.append(torch.stack([(found & true).sum(PIXELS), found.sum(PIXELS), true.sum(PIXELS)], 1))

    own_table = np.column_stack([samples.units[share], torch.cat(counts).cpu().numpy()])
    table = np.concatenate(hardware.gather(own_table))
    units = table[:, 0]
    overlap = np.bincount(units, table[:, 1])
    predicted = np.bincount(units, table[:, 2])
    lesion = np.bincount(units, table[:, 3])
    with_lesion = lesion > 0
    scores = 2 * overlap[with_lesion] / (predicted + lesion)[with_lesion]
    dice = float(scores.mean()) if len(scores) else 0.0
    return Validation(dice, len(table))
