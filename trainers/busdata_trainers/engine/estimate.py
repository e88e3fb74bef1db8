"""Estimate a run's hours, disk and memory, from a few steps on noise of its batches' shape."""

import math
import time
from collections.abc import Callable, Mapping
from statistics import median

import numpy as np
import pandas as pd
import psutil
import torch
from torch import Tensor

from busdata_trainers.data.batches import Batch
from busdata_trainers.engine.hardware import Hardware
from busdata_trainers.engine.schedule import Epochs
from busdata_trainers.engine.trainer import Trainer
from busdata_trainers.learner import Progress
from busdata_trainers.outcome import Estimate

TIMED_SECONDS = 3
MOST_TRIALS = 9


def estimate(trainer: Trainer, train: pd.DataFrame, val_count: int) -> Estimate:
    """What one run needs, to train on the rows `train` and validate on `val_count` samples."""
    settings = trainer.settings
    hardware = trainer.hardware
    mask_share = float((train["supervision"] == "mask").mean())
    micro_batches = trainer.micro_batches(np.arange(settings.batch_size))
    passes = [_noise_batch(trainer, len(samples), mask_share) for samples in micro_batches]

    # The activations are all there at the end of a forward pass.
    resident_bytes: list[int] = []
    trainer.learner.register_forward_hook(lambda *_: resident_bytes.append(_resident_bytes()))

    last_epoch = Progress(settings.epochs - 1, settings.epochs)
    step_seconds = _median_seconds(hardware, lambda: trainer.step(passes, last_epoch, 0))
    batch_seconds = _median_seconds(hardware, lambda: trainer.logits(passes[0].to(hardware.device)))
    sample_seconds = batch_seconds / len(passes[0])
    steps = settings.epochs * Epochs(train, settings).steps
    validations = math.ceil(settings.epochs / settings.validate_every)
    validated_samples = validations * val_count / hardware.processes
    hours = (steps * step_seconds + validated_samples * sample_seconds) / 3600

    best_bytes = _total_bytes(trainer.learner.state_dict())
    last_bytes = _total_bytes(trainer.tensors())
    if hardware.cuda:
        memory_bytes = torch.cuda.max_memory_reserved()
    else:
        while_saving = _resident_bytes() + 2 * last_bytes
        memory_bytes = max(*resident_bytes, while_saving)
    return Estimate(steps, hours, best_bytes + 2 * last_bytes, memory_bytes)


def _noise_batch(trainer: Trainer, count: int, mask_share: float) -> Batch:
    size = trainer.settings.size
    images = torch.randint(256, (count, trainer.learner.slices, size, size), dtype=torch.uint8)
    masks = torch.zeros_like(images[:, :1])
    boxes = torch.tensor([0.4, 0.4, 0.6, 0.6]).repeat(count, 1, 1)
    return Batch(images, masks, boxes, organs=(None,) * count, strong=round(mask_share * count))


def _median_seconds(hardware: Hardware, work: Callable[[], object]) -> float:
    """Time `work`. The first trial also compiles and allocates, and is left out. All processes make the same number."""
    trials: list[float] = []
    while len(trials) < 2 or (len(trials) < MOST_TRIALS and sum(trials[1:]) < TIMED_SECONDS):
        began = time.perf_counter()
        work()
        hardware.synchronise()
        seconds = time.perf_counter() - began
        trials.append(max(hardware.gather(seconds)))
    return median(trials[1:])


def _resident_bytes() -> int:
    return psutil.Process().memory_info().rss


def _total_bytes(tensors: Mapping[str, Tensor]) -> int:
    return sum(tensor.nbytes for tensor in tensors.values())
