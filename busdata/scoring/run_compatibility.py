"""Whether a folder may take a run: it must be new, or hold this very run or other folds of it."""

from pathlib import Path
from typing import Any

from busdata.errors import BusdataError
from busdata.scoring.run import OF_THE_MACHINE, Card, Run, find_runs
from busdata.store.atomic import require_vacant


def require_fitting(folder: Path, card: Card) -> None:
    for run in filter(lambda run: run.exists, find_runs(folder)):
        if cause := _difference(run.card, card):
            raise BusdataError(f"{run.folder} holds a run with {cause}. Name a new folder with --out.")
    if not (run := Run(folder).of_fold(card.fold)).exists:
        require_vacant(run.folder)


def _difference(stored: Card, card: Card) -> str | None:
    before, now = _identity(stored), _identity(card)
    for name in now:
        if before.get(name) != now[name]:
            return f"{name} {before.get(name)}, not {now[name]}"
    same_fold = stored.fold == card.fold
    inputs = ("train", "val", "frames") if same_fold else ("split",)
    if (stored.fold is None) != (card.fold is None) or any(stored.inputs.get(at) != card.inputs[at] for at in inputs):
        return "other training or validation samples"
    return "another prior" if same_fold and stored.facts.get("prior") != card.facts.get("prior") else None


def _identity(card: Card) -> dict[str, Any]:
    settings = {name: value for name, value in card.effective.items() if name not in OF_THE_MACHINE}
    return {"model": card.model, "split": card.split, "datasets": card.datasets} | settings
