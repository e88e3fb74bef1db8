"""Score a run, or anybody's masks, with the samples that the model has seen apart."""

from collections.abc import Sequence
from pathlib import Path

from busdata_trainers.extra import train_extra

from busdata.arguments import Paths, StrPath, as_paths
from busdata.errors import BusdataError
from busdata.ingestion.dataset import Assignments
from busdata.scoring.evaluation import Evaluation
from busdata.scoring.run import checked_runs
from busdata.scoring.selection import Choice
from busdata.scoring.task import Task, evaluate_predictions
from busdata.splits.doubts import Command
from busdata.splits.stored import SplitSummary, name_of


def evaluate(
    run: StrPath | None = None,
    *,
    predictions: StrPath | None = None,
    split: Paths | SplitSummary | None = None,
    part: str | None = None,
    datasets: Sequence[str] = (),
    round: str | None = None,
    column: Assignments = (),
    threshold: float | None = None,
    manifests: StrPath = "manifests",
    out: StrPath | None = None,
    device: str = "auto",
    micro_batch: int | None = None,
) -> Evaluation:
    """Score a run or anybody's masks, and write the figures, a row for each sample and pictures.

    Args:
        run: The folder of a run or of a cross-validation.
        predictions: A folder of masks to score instead, which needs no torch.
        split: Anything that `leaks` takes; by default a run's own.
        part: "test", "val", "train" or "all"; by default test, or val where there is none.
        datasets: Score only these. One that lies outside the split is scored whole.
        round: Only this one of the split's rounds or schemes.
        column: The header of a field in the split's tables, such as {"patient": "Hosp No"}; empty if none has it.
        threshold: The value above which a pixel of the `predictions` is a lesion's, where they do not tell.
        manifests: The workspace.
        out: The evaluation's folder; by default under the run's or the workspace's `evaluations/`.
        device: "cuda" or "cpu"; by default CUDA where there is one.
        micro_batch: Samples in one forward pass; fewer need less memory.
    """
    paths = [] if split is None else as_paths(name_of(split, manifests))
    command = Command.of(
        "evaluate",
        [] if run is None else [run],
        column,
        manifests,
        predictions=predictions,
        split=paths,
        part=part,
        dataset=datasets,
        round=round,
        threshold=threshold,
        out=out,
        device=None if device == "auto" else device,
        micro_batch=micro_batch,
    )
    choice = Choice.of(manifests, paths, part, datasets, round, command)
    target = None if out is None else Path(out).expanduser()
    if predictions is not None and run is None:
        return evaluate_predictions(Path(predictions), choice, threshold, target)
    if run is None or predictions is not None:
        raise BusdataError("Give either a run's folder, or a folder of masks with --predictions.")
    if threshold is not None:
        raise BusdataError("--threshold is for --predictions; a run's masks are cut at a half. Omit it.")
    folder = Path(run).expanduser()
    task = Task(folder, checked_runs(folder), choice, target)
    with train_extra():
        from busdata.inference import score_runs

        return score_runs([task], device, micro_batch)[0]
