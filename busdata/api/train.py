"""Train a model on a split that is certified free of leaks."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from busdata_trainers.extra import train_extra
from busdata_trainers.outcome import Training

from busdata.arguments import StrPath, as_names
from busdata.errors import BusdataError
from busdata.splits.stored import SplitSummary, name_of, require_split
from busdata.store.folder import Store


def train(
    model: str,
    *,
    split: str | SplitSummary,
    manifests: StrPath = "manifests",
    fold: int | str | None = None,
    datasets: Sequence[str] = (),
    preset: str = "small",
    config: StrPath | None = None,
    settings: Mapping[str, Any] | None = None,
    out: StrPath | None = None,
    dry_run: bool = False,
) -> Training:
    """Train a model into a run folder. The same call again resumes an interrupted run.

    Args:
        model: "ratnet" or "text-guided".
        split: Its name. One that leaks or is stale is refused.
        manifests: The workspace.
        fold: A split with folds needs one: its number, from 0, or "all".
        datasets: Train on these only.
        preset: "paper", "small" or "smoke".
        config: A TOML file of settings that change the preset.
        settings: Settings by name, which change it further.
        out: The run's folder; by default under the workspace's `runs/`.
        dry_run: Train nothing, and estimate the hours, disk and memory.
    """
    split = name_of(split, manifests)
    with train_extra():
        from busdata_trainers.fold_data import Request
        from busdata_trainers.learner import learner_of
        from busdata_trainers.settings import read_changes
        from busdata_trainers.training import run_training

        if preset not in (presets := learner_of(model).presets):
            raise BusdataError(f"There is no preset '{preset}'. Choose from {', '.join(presets)}.")
        changes = (read_changes(Path(config)) if config else {}) | dict(settings or {})
        changed = presets[preset]().changed(changes)
        wanted_fold, store = _fold(fold), Store(Path(manifests))
        require_split(store, split)
        store.choose_datasets(datasets)
        request = Request(store.root, model, preset, changed, split, as_names(datasets), dry_run)
        return run_training(request, wanted_fold, None if out is None else Path(out).expanduser())


def _fold(fold: int | str | None) -> int | str | None:
    if fold is None or fold == "all":
        return fold
    if not str(fold).isdecimal():
        raise BusdataError(f"There is no fold '{fold}'. Give its number, from 0, or all.")
    return int(fold)
