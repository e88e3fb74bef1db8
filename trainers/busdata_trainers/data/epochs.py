"""Which samples each step takes. It follows from the seed and the epoch alone, so a run can resume anywhere."""

import math

import numpy as np
import pandas as pd

from busdata.arrays import Integers
from busdata.duplicates.groups import unit_ids
from busdata_trainers.data.samples import has_lesion
from busdata_trainers.settings import Settings


class Epochs:
    """An epoch has every still, every slice with a lesion, and a new draw of lesion-free slices at their share."""

    def __init__(self, rows: pd.DataFrame, settings: Settings) -> None:
        self.settings = settings
        lesion, slices = has_lesion(rows).to_numpy(), (unit_ids(rows) != rows["sample_id"]).to_numpy()
        self._always, self._empty = np.flatnonzero(lesion | ~slices), np.flatnonzero(slices & ~lesion)
        self._drawn = len(self._empty)
        if (share := settings.empty_share) is not None:
            beside = np.count_nonzero(lesion & slices) or len(self._always)
            self._drawn = min(self._drawn, round(beside * share / (1 - share)))
        weak, total = (rows["supervision"] == "box").to_numpy(), len(self._always) + self._drawn
        self._masked, boxed = self._always[~weak[self._always]], np.count_nonzero(weak[self._always])
        self._repeated = max(math.ceil(boxed / (1 - settings.mask_share)) - total, 0) if len(self._masked) else 0
        self.samples = total + self._repeated
        self.steps = settings.steps_per_epoch or math.ceil(self.samples / settings.batch_size)

    def draw(self, epoch: int) -> Integers:
        """(steps, batch size). Further passes fill the last batch, so that every step has one shape."""
        rng, needed = np.random.default_rng([self.settings.seed, epoch]), self.steps * self.settings.batch_size
        passes = [self._pass(rng) for _ in range(math.ceil(needed / self.samples))]
        return np.concatenate(passes)[:needed].reshape(self.steps, -1)

    def _pass(self, rng: np.random.Generator) -> Integers:
        empty, again = rng.choice(self._empty, self._drawn, replace=False), rng.choice(self._masked, self._repeated)
        return rng.permutation(np.r_[self._always, empty, again])
