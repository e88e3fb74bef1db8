"""A model with its optimiser on a device: one step at a time, and all that a checkpoint must hold."""

import math
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from busdata.arrays import Integers
from busdata.errors import BusdataError
from busdata_trainers.data.batch import Batch
from busdata_trainers.engine.hardware import Hardware
from busdata_trainers.learner import Learner, Progress
from busdata_trainers.settings import Settings

OPTIMISER = "optimiser/"  # begins the names of its tensors in a checkpoint


class Trainer:
    def __init__(self, learner: Learner[Any], hardware: Hardware) -> None:
        self.learner, self.hardware = learner.to(hardware.device), hardware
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
        groups = [{"params": own, "lr": rate, "highest": rate} for own, rate in learner.learning_rates() if own]
        self.optimiser = torch.optim.AdamW(groups, weight_decay=self.settings.weight_decay, fused=True)
        self._trained: list[Tensor] = [one for group in self.optimiser.param_groups for one in group["params"]]
        self._shared = DistributedDataParallel(learner) if hardware.processes > 1 else None

    def share(self, samples: Integers) -> list[Integers]:
        """This process's part of a step's samples, in forward passes of near equal size."""
        own = samples[self.hardware.rank :: self.hardware.processes]
        return np.array_split(own, math.ceil(len(own) / (self.settings.micro_batch or len(own))))

    def step(self, batches: Iterable[Batch], progress: Progress, number: int) -> dict[str, Tensor]:
        """Step `number` of the run, on this process's `batches`. Its terms add up, over processes, to the means."""
        hardware, shared, passes = self.hardware, self._shared, list(batches)
        terms: dict[str, Tensor] = {}
        self.learner.train()
        for at, batch in enumerate(passes):
            seed(self.settings.seed, number, hardware.rank, at)
            weight = len(batch) / self.settings.batch_size
            with shared.no_sync() if shared and at < len(passes) - 1 else nullcontext():
                with hardware.autocast():
                    found = (shared or self.learner)(batch.to(hardware.device), progress)
                (found["loss"] * (weight * hardware.processes)).backward()  # the processes' gradients are averaged
            terms = {name: terms.get(name, 0) + term.detach().float() * weight for name, term in found.items()}
        if self.settings.clip_norm:
            nn.utils.clip_grad_norm_(self._trained, self.settings.clip_norm)
        self.optimiser.step()
        self.optimiser.zero_grad()
        self.learner.after_step(progress)
        return terms

    def logits(self, batch: Batch) -> Tensor:
        self.learner.eval()
        with torch.no_grad(), self.hardware.autocast(), self._eager():
            return self.learner.logits(batch.images, batch.organs)

    def _eager(self) -> AbstractContextManager[Any]:
        """Validation has batches of several sizes, and each would be compiled anew."""
        return torch.compiler.set_stance("force_eager") if self._compiled else nullcontext()

    def agree(self) -> None:
        """Give every process the leader's batch statistics, which are those that are saved."""
        if self._shared:
            for buffer in self.learner.buffers():
                distributed.broadcast(buffer, 0)

    def is_finite(self) -> bool:
        return all(bool(tensor.isfinite().all()) for tensor in self.learner.state_dict().values())

    def tensors(self) -> dict[str, Tensor]:
        moments = {
            f"{OPTIMISER}{at}/{name}": tensor
            for at, parameter in enumerate(self._trained)
            for name, tensor in self.optimiser.state[parameter].items()
        }
        return self.learner.state_dict() | moments

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        self.learner.load_state_dict({name: one for name, one in tensors.items() if not name.startswith(OPTIMISER)})
        for key in filter(lambda key: key.startswith(OPTIMISER), tensors):
            _, at, name = key.split("/")
            parameter = self._trained[int(at)]
            # The fused optimiser walks a parameter and its moments in step, so they must lie alike in memory.
            like = parameter.new_empty(()) if name == "step" else torch.empty_like(parameter)
            self.optimiser.state[parameter][name] = like.copy_(tensors[key])


def seed(*entropy: int) -> None:
    """Randomness follows from the place in the run, so a checkpoint needs no generator's state."""
    torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))
