"""Set runs or evaluations side by side."""

import os
from collections.abc import Sequence
from pathlib import Path

from busdata_trainers.extra import train_extra

from busdata.arguments import Paths, StrPath, as_paths
from busdata.errors import BusdataError
from busdata.ingestion.dataset import Assignments
from busdata.scoring.comparison import Comparison, side_by_side
from busdata.scoring.evaluation import SUMMARY, TABLE, Evaluation
from busdata.scoring.run import checked_runs, find_runs
from busdata.scoring.selection import Choice
from busdata.scoring.task import Task
from busdata.splits.doubts import Command
from busdata.splits.stored import SplitSummary, name_of


def compare(
    folders: Paths,
    *,
    split: Paths | SplitSummary | None = None,
    part: str | None = None,
    datasets: Sequence[str] = (),
    round: str | None = None,
    column: Assignments = (),
    manifests: StrPath = "manifests",
    device: str = "auto",
    micro_batch: int | None = None,
) -> Comparison:
    """Compare each of `folders` with the first, on the samples that all of them scored and none had seen.

    Args:
        folders: Runs or evaluations. A run is scored as in `evaluate`, unless that is done and current.
        split: Anything that `leaks` takes; by default a run's own.
        part: "test", "val", "train" or "all"; by default test, or val where there is none.
        datasets: Score only these. One that lies outside the split is scored whole.
        round: Only this one of the split's rounds or schemes.
        column: The header of a field in the split's tables, such as {"patient": "Hosp No"}; empty if none has it.
        manifests: The workspace.
        device: "cuda" or "cpu"; by default CUDA where there is one.
        micro_batch: Samples in one forward pass; fewer need less memory.
    """
    given = [Path(one).expanduser() for one in as_paths(folders)]
    if len(given) < 2:
        raise BusdataError("A comparison needs at least two runs or evaluations. For one, use busdata evaluate.")
    paths = [] if split is None else as_paths(name_of(split, manifests))
    command = Command.of(
        "compare",
        given,
        column,
        manifests,
        split=paths,
        part=part,
        dataset=datasets,
        round=round,
        device=None if device == "auto" else device,
        micro_batch=micro_batch,
    )
    choice = Choice.of(manifests, paths, part, datasets, round, command)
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
        from busdata.inference import score_runs

        return score_runs(tasks, device, micro_batch)


def _is_evaluation(folder: Path) -> bool:
    if find_runs(folder)[0].exists:
        return False
    if not any((folder / name).exists() for name in (SUMMARY, TABLE)):
        raise BusdataError(
            f"{folder} is no run and no evaluation. Name a folder that busdata train or busdata evaluate wrote; "
            "score a folder of masks first, with busdata evaluate --predictions."
        )
    return True
