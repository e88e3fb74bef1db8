"""Set runs or evaluations side by side."""

import os
from collections.abc import Sequence
from pathlib import Path

from busdata.arguments import Paths, StrPath, as_paths
from busdata.errors import BusdataError
from busdata.splits.stored import SplitSummary, name_of
from busdata_trainers.api.evaluate import checked_runs
from busdata_trainers.extra import train_extra
from busdata_trainers.run import find_runs
from busdata_trainers.scoring.comparison import Comparison, side_by_side
from busdata_trainers.scoring.evaluation import SUMMARY, TABLE, Evaluation
from busdata_trainers.scoring.selection import Choice
from busdata_trainers.scoring.task import Task

__all__ = ["Comparison", "compare"]


def compare(
    folders: Paths,
    *,
    split: Paths | SplitSummary | None = None,
    part: str | None = None,
    datasets: Sequence[str] = (),
    round: str | None = None,
    manifests: StrPath = "manifests",
    device: str = "auto",
    micro_batch: int | None = None,
) -> Comparison:
    """Compare each of `folders` with the first, on the samples that all of them scored and none had seen.

    A run is evaluated on the chosen samples as in `evaluate`, unless that is done and current. The folder of an
    evaluation is taken as it is.
    """
    given = [Path(one).expanduser() for one in as_paths(folders)]
    if len(given) < 2:
        raise BusdataError("A comparison needs at least two runs or evaluations. For one, use busdata evaluate.")
    choice = Choice.of(manifests, name_of(split, manifests), part, datasets, round)
    evaluations = {folder: Evaluation.read(folder) for folder in given if _is_evaluation(folder)}
    runs = {folder: checked_runs(folder) for folder in given if folder not in evaluations}
    if not runs and (choice.split or part or datasets or round):
        raise BusdataError("Evaluations are compared as they are. Choose their samples in busdata evaluate.")
    tasks = [Task(folder, own, choice, reuse=True) for folder, own in runs.items()]
    evaluations |= zip(runs, _evaluated(tasks, device, micro_batch), strict=True)
    return side_by_side([evaluations[folder] for folder in given])


def _evaluated(tasks: Sequence[Task], device: str, micro_batch: int | None) -> list[Evaluation]:
    """Without torch if all are current. Under torchrun only the leader may look, and torch tells which that is."""
    stored = [task.prepared for task in tasks if "RANK" not in os.environ and isinstance(task.prepared, Evaluation)]
    if len(stored) == len(tasks):
        return stored
    with train_extra():
        from busdata_trainers.engine.hardware import open_hardware
        from busdata_trainers.scoring.inference import score_runs

        with open_hardware(device) as hardware:
            return [score_runs(task, hardware, micro_batch) for task in tasks]


def _is_evaluation(folder: Path) -> bool:
    if find_runs(folder)[0].exists:
        return False
    if not any((folder / name).exists() for name in (SUMMARY, TABLE)):
        raise BusdataError(
            f"{folder} is no run and no evaluation. Name a folder that busdata train or busdata evaluate wrote; "
            "score a folder of masks first, with busdata evaluate --predictions."
        )
    return True
