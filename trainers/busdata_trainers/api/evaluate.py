"""Score a run, or anybody's masks, with the samples that the model has seen apart."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from busdata.arguments import Paths, StrPath
from busdata.errors import BusdataError
from busdata.sources.tree import Tree
from busdata.splits.stored import SplitSummary, name_of
from busdata_trainers.extra import train_extra
from busdata_trainers.run import Run, find_runs
from busdata_trainers.scoring.conclusion import conclude, folder_in_workspace, samples_digest
from busdata_trainers.scoring.evaluation import Evaluation, Subject, require_writable
from busdata_trainers.scoring.plan import plan_predictions
from busdata_trainers.scoring.predictions.folder import Predictions
from busdata_trainers.scoring.selection import Choice
from busdata_trainers.scoring.task import Task

__all__ = ["Evaluation", "evaluate"]


def evaluate(
    run: StrPath | None = None,
    *,
    predictions: StrPath | None = None,
    split: Paths | SplitSummary | None = None,
    part: str | None = None,
    datasets: Sequence[str] = (),
    round: str | None = None,
    threshold: float | None = None,
    manifests: StrPath = "manifests",
    out: StrPath | None = None,
    device: str = "auto",
    micro_batch: int | None = None,
) -> Evaluation:
    """Score a `run`, or a folder of `predictions`, and write the figures, a row for each sample and pictures.

    `split` is anything that `leaks` takes, and by default the run's own. `part` is test, val, train or all; by default
    test, or val where there is none. Any of the `datasets` that lies outside the split is scored whole.
    `threshold` is the value above which a pixel of the `predictions` is a lesion's, where they do not tell.
    """
    choice = Choice.of(manifests, name_of(split, manifests), part, datasets, round)
    target = None if out is None else Path(out).expanduser()
    if predictions is not None and run is None:
        return _of_predictions(Path(predictions), choice, threshold, target)
    if run is None or predictions is not None:
        raise BusdataError("Give either a run's folder, or a folder of masks with --predictions.")
    if threshold is not None:
        raise BusdataError("--threshold is for --predictions; a run's masks are cut at a half. Omit it.")
    folder = Path(run).expanduser()
    task = Task(folder, checked_runs(folder), choice, target)
    with train_extra():
        from busdata_trainers.engine.hardware import open_hardware
        from busdata_trainers.scoring.inference import score_runs

        with open_hardware(device) as hardware:
            return score_runs(task, hardware, micro_batch)


def checked_runs(folder: Path) -> list[Run]:
    """Refuses a wrong folder before the slow parts."""
    runs = find_runs(folder)
    if not runs[0].exists:
        raise BusdataError(
            f"{folder} is no run. Name a folder that busdata train wrote; "
            "or, if it holds predicted masks, give it with --predictions, and their --split."
        )
    folds = {run.card.fold for run in runs}
    if len(folds) < len(runs) or (len(runs) > 1 and None in folds) or len({run.card.split for run in runs}) > 1:
        raise BusdataError(f"The runs in {folder} are not the folds of one split. Name one of them.")
    return runs


def _of_predictions(folder: Path, choice: Choice, threshold: float | None, out: Path | None) -> Evaluation:
    if not choice.split:
        raise BusdataError("Predictions need the split on which their model was trained. Give it with --split.")
    if threshold is not None and not math.isfinite(threshold):
        raise BusdataError(f"--threshold must be a finite number, not {threshold}.")
    if not Tree.exists(folder):
        raise BusdataError(f"{folder} does not exist. Give the folder that holds the predicted masks.")
    tree, plan = Tree.scan(folder), plan_predictions(choice)
    subject = Subject(tree.name, str(tree.root), {}, None)
    target = out or folder_in_workspace(plan, subject)
    require_writable(target)
    predictions = Predictions(tree, plan, threshold)
    marks = predictions.marks()
    plan = replace(plan, notes=(*plan.notes, *predictions.notes()))
    return conclude(plan, marks, subject, {"samples": samples_digest(plan)}, target)
