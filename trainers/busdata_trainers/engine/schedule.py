"""What each step takes: its samples and its learning rate.

Both follow from the settings, the place in the run and the scores so far, so a run can resume anywhere.
"""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from busdata.arrays import Integers
from busdata.duplicates.groups import unit_ids
from busdata_trainers.data.batches import has_lesion
from busdata_trainers.settings import Settings

PLATEAU_FACTOR = 0.1  # on the learning rate, at each plateau


class Epochs:
    """Draws the samples of each epoch, as positions in `rows`.

    An epoch has every still, every slice with a lesion, and a new draw of lesion-free slices at their share.
    """

    def __init__(self, rows: pd.DataFrame, settings: Settings) -> None:
        self.settings = settings
        with_lesion = has_lesion(rows).to_numpy()
        is_slice = (unit_ids(rows) != rows["sample_id"]).to_numpy()
        self._always = np.flatnonzero(with_lesion | ~is_slice)

        # Lesion-free slices are thinned to `empty_share`.
        self._empty = np.flatnonzero(is_slice & ~with_lesion)
        self._empty_count = len(self._empty)
        if settings.empty_share is not None:
            others = np.count_nonzero(with_lesion & is_slice) or len(self._always)
            wanted = round(others * settings.empty_share / (1 - settings.empty_share))
            self._empty_count = min(self._empty_count, wanted)
        distinct = len(self._always) + self._empty_count

        # Samples with masks are repeated up to `mask_share`.
        box_only = (rows["supervision"] == "box").to_numpy()[self._always]
        self._masked = self._always[~box_only]
        self._repeat_count = 0
        if len(self._masked):
            least_samples = math.ceil(np.count_nonzero(box_only) / (1 - settings.mask_share))
            self._repeat_count = max(least_samples - distinct, 0)

        self.samples = distinct + self._repeat_count
        self.steps = settings.steps_per_epoch or math.ceil(self.samples / settings.batch_size)

    def draw(self, epoch: int) -> Integers:
        """An epoch's samples, as (steps, batch size). Further passes fill the last batch, so all have one shape."""
        rng = np.random.default_rng([self.settings.seed, epoch])
        needed = self.steps * self.settings.batch_size
        passes = [self._shuffled_pass(rng) for _ in range(math.ceil(needed / self.samples))]
        return np.concatenate(passes)[:needed].reshape(self.steps, -1)

    def _shuffled_pass(self, rng: np.random.Generator) -> Integers:
        empty = rng.choice(self._empty, self._empty_count, replace=False)
        repeated = rng.choice(self._masked, self._repeat_count)
        return rng.permutation(np.concatenate([self._always, empty, repeated]))


def learning_rate(
    highest: float, settings: Settings, step: int, steps_per_epoch: int, scores: Sequence[float]
) -> float:
    """The rate at `step`. It warms up to `highest`, then falls along a cosine or at each plateau of the `scores`."""
    warmup_steps = settings.warmup_epochs * steps_per_epoch
    final = min(settings.final_learning_rate, highest)
    if step < warmup_steps:
        return highest * min((step + 1) / warmup_steps, 1)
    if settings.schedule == "plateau":
        plateaus = _count_plateaus(scores, settings.patience)
        return max(highest * PLATEAU_FACTOR**plateaus, final)
    done = (step - warmup_steps) / (settings.epochs * steps_per_epoch - warmup_steps)
    return final + (highest - final) * (1 + math.cos(math.pi * done)) / 2


def _count_plateaus(scores: Sequence[float], patience: int) -> int:
    """How often `patience` scores in a row were no better. A model that has yet to find a lesion is on no plateau."""
    best = 0.0
    waited = 0
    plateaus = 0
    for score in scores:
        if score > best or not best:
            best = score
            waited = 0
        else:
            waited += 1
        if waited == patience:
            plateaus += 1
            waited = 0
    return plateaus
