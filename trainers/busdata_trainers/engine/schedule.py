"""The learning rate, as a function of the run's progress and its validation scores."""

import math
from collections.abc import Sequence

from busdata_trainers.settings import Settings

CUT = 0.1


def learning_rate(
    highest: float, settings: Settings, step: int, steps_per_epoch: int, scores: Sequence[float]
) -> float:
    warmup, final = settings.warmup_epochs * steps_per_epoch, min(settings.final_learning_rate, highest)
    if step < warmup:
        return highest * min((step + 1) / warmup, 1)
    if settings.schedule == "plateau":
        return max(highest * CUT ** _plateaus(scores, settings.patience), final)
    done = (step - warmup) / (settings.epochs * steps_per_epoch - warmup)
    return final + (highest - final) * (1 + math.cos(math.pi * done)) / 2


def _plateaus(scores: Sequence[float], patience: int) -> int:
    """A model that has yet to find any lesion is on no plateau."""
    best, waited, count = 0.0, 0, 0
    for score in scores:
        best, waited = (score, 0) if score > best or not best else (best, waited + 1)
        if waited == patience:
            waited, count = 0, count + 1
    return count
