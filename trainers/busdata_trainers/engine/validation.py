"""The score that picks the checkpoint."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from busdata_trainers.data.samples import Samples
from busdata_trainers.engine.trainer import Trainer


@dataclass(frozen=True)
class Validation:
    dice: float  # at the training size, as a mean over the stills and whole series that have a lesion
    samples: int


def validate(trainer: Trainer, samples: Samples) -> Validation:
    """The processes share the samples, with no padding, so that each counts once."""
    hardware, settings = trainer.hardware, trainer.settings
    trainer.agree()
    own = np.arange(hardware.rank, len(samples), hardware.processes)
    at_once = settings.micro_batch or math.ceil(settings.batch_size / hardware.processes)
    counts = [torch.zeros(0, 3, dtype=torch.int64, device=hardware.device)]
    for batch in samples.batches(own[start : start + at_once] for start in range(0, len(own), at_once)):
        batch = batch.to(hardware.device)
        found, true = trainer.logits(batch) > 0, batch.masks > 0
        counts.append(torch.stack([pixels.sum((1, 2, 3)) for pixels in (found & true, found, true)], 1))
    table = np.concatenate(hardware.gather(np.c_[samples.units[own], torch.cat(counts).cpu().numpy()]))
    hit, predicted, lesion = (np.bincount(table[:, 0], column) for column in table.T[1:])
    scores = 2 * hit[lesion > 0] / (predicted + lesion)[lesion > 0]
    return Validation(float(scores.mean()) if len(scores) else 0.0, len(table))
