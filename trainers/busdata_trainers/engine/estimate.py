"""What a run will need, from a few steps on noise of its batches' shape."""

import math
import time
from collections.abc import Callable
from statistics import median

import numpy as np
import pandas as pd
import psutil
import torch

from busdata_trainers.data.batch import Batch
from busdata_trainers.data.epochs import Epochs
from busdata_trainers.engine.trainer import Trainer
from busdata_trainers.learner import Progress
from busdata_trainers.outcome import Estimate

TIMED_SECONDS, MOST_TRIALS = 3, 9


def estimate(trainer: Trainer, train: pd.DataFrame, validating: int) -> Estimate:
    settings, hardware = trainer.settings, trainer.hardware
    masked = float((train["supervision"] == "mask").mean())
    passes = [_noise(trainer, len(own), masked) for own in trainer.share(np.arange(settings.batch_size))]
    resident: list[int] = []
    # The activations are all there at the end of a forward pass.
    trainer.learner.register_forward_hook(lambda *_: resident.append(psutil.Process().memory_info().rss))
    step = _seconds(trainer, lambda: trainer.step(passes, Progress(settings.epochs - 1, settings.epochs), 0))
    sample = _seconds(trainer, lambda: trainer.logits(passes[0].to(hardware.device))) / len(passes[0])
    steps = settings.epochs * Epochs(train, settings).steps
    validated = math.ceil(settings.epochs / settings.validate_every) * validating / hardware.processes
    best, last = (sum(one.nbytes for one in own.values()) for own in (trainer.learner.state_dict(), trainer.tensors()))
    saving = psutil.Process().memory_info().rss + 2 * last
    memory = torch.cuda.max_memory_reserved() if hardware.cuda else max(*resident, saving)
    return Estimate(steps, (steps * step + validated * sample) / 3600, best + 2 * last, memory)


def _noise(trainer: Trainer, count: int, masked: float) -> Batch:
    size = trainer.settings.size
    images = torch.randint(256, (count, trainer.learner.slices, size, size), dtype=torch.uint8)
    boxes = torch.tensor([0.4, 0.4, 0.6, 0.6]).repeat(count, 1, 1)
    return Batch(images, torch.zeros_like(images[:, :1]), boxes, (None,) * count, round(masked * count))


def _seconds(trainer: Trainer, work: Callable[[], object]) -> float:
    """The first trial also compiles and allocates, and is left out. All processes make the same number."""
    trials: list[float] = []
    while len(trials) < 2 or (len(trials) < MOST_TRIALS and sum(trials[1:]) < TIMED_SECONDS):
        began = time.perf_counter()
        work()
        trainer.hardware.synchronise()
        trials.append(max(trainer.hardware.gather(time.perf_counter() - began)))
    return median(trials[1:])
