"""busdata evaluate"""

from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import busdata
from busdata.cli.leaks import Columns
from busdata.cli.options import WORKSPACE, Device, Json, Manifests, MicroBatch, known_run
from busdata.cli.output import run, say, table
from busdata.wording import by_route, counted, counts

if TYPE_CHECKING:
    from busdata.scoring.evaluation import Evaluation
    from busdata.scoring.metrics import Figure, Scores

METRICS = {  # each one's title, and what it is of
    "dice": ("Dice per image", "frames with a lesion; empty frames are left out"),
    "dice_all": ("Dice, all frames", "an empty frame scores 1 if left empty, else 0"),
    "dice_volume": ("Dice per volume", "volumes and videos with a lesion, whole"),
    "dice_pooled": ("Dice pooled", "all pixels"),
    "dice_pooled_lesions": ("Dice pooled, lesions", "pixels of the frames with a lesion"),
    "iou": ("IoU per image", "frames with a lesion"),
    "iou_pooled": ("IoU pooled", "all pixels"),
    "hd95_mm": ("HD95, mm", "frames with a spacing; misses are left out"),
    "hd95_px": ("HD95, pixels", "frames with no spacing; misses are left out"),
    "accuracy": ("Accuracy", "all pixels"),
    "sensitivity": ("Sensitivity", "lesion pixels"),
    "specificity": ("Specificity", "other pixels"),
    "detection": ("Lesions found", "lesions in each frame"),
    "false_alarms": ("False alarms", "empty frames"),
}
DECIMALS = {"hd95_mm": 2, "hd95_px": 2, "accuracy": 4, "specificity": 4}  # the other metrics have 3
SEEN_TITLES = {
    "unseen": "Unseen",
    "validation": "Seen in validation",
    "training": "Seen in training (leaked)",
    "any": "All together",
}

Split = Annotated[
    list[str] | None, Option("--split", metavar="SPLIT", help="As for leaks; by default a run's own. May be repeated.")
]
Part = Annotated[str | None, Option(metavar="test|val|train|all", help="By default test, or val if there is none.")]
Datasets = Annotated[
    list[str] | None, Option("--dataset", help="Only this one, whole if it is outside the split; may be repeated.")
]
Round = Annotated[str | None, Option("--round", metavar="NAME", help="Only this round or scheme of the split.")]


def evaluate(
    folder: Annotated[Path | None, Argument(metavar="[RUN]", help="A run's or a cross-validation's folder.")] = None,
    predictions: Annotated[Path | None, Option(metavar="DIR", help="Score anybody's masks instead of a run.")] = None,
    split: Split = None,
    part: Part = None,
    dataset: Datasets = None,
    turn: Round = None,
    column: Columns = None,
    threshold: Annotated[float | None, Option(metavar="X", help="Predicted values above it mark a lesion.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="By default under the run's evaluations/.")] = None,
    device: Device = "auto",
    micro_batch: MicroBatch = None,
    manifests: Manifests = WORKSPACE,
    json: Json = False,
) -> None:
    """Score a run or anybody's masks, with the samples that the model has seen apart."""
    run(
        lambda: busdata.evaluate(
            folder and known_run(folder, manifests),
            predictions=predictions,
            split=split,
            part=part,
            datasets=dataset or (),
            round=turn,
            column=column or (),
            threshold=threshold,
            manifests=manifests,
            out=out,
            device=device,
            micro_batch=micro_batch,
        ),
        show_evaluation,
        json,
    )


def show_evaluation(result: "Evaluation") -> None:
    headline = result.headline
    overall = {scores.seen: scores for scores in result.scores if _is_overall(scores)}
    where = "whole datasets" if result.part == "all" else f"the {result.part} part of {result.split}"
    say(f"{result.subject.name} on {where}: {counted(result.rows['sample_id'].nunique(), 'sample')}.", "cyan")
    if result.left_out:
        say(f"Not scored: {counts(result.left_out)}.", "yellow")
    for seen, routes in result.routes.items():
        if not headline or seen != headline.seen:
            samples = counted(overall[seen].samples, "sample")
            say(f"{SEEN_TITLES[seen]}: {samples} ({by_route(routes)}), scored apart.", "yellow")
    if headline:
        _show_headline(headline)
    else:
        say("The model has seen every one of these samples, so there is no headline figure.", "bold red")
    _show_breakdowns(result.scores, with_overall=len(overall) > 1 or not headline)
    for note in result.notes:
        say(note)
    say(f"The summary, each sample's scores and the pictures are in {result.folder}")


def number(value: float, metric: str, sign: str = "") -> str:
    """Format a value with its metric's decimals."""
    decimals = DECIMALS.get(metric, 3)
    return f"{value:{sign}.{decimals}f}"


def interval(low: float | None, high: float | None, metric: str) -> str:
    if low is None or high is None:
        return ""
    return f"{number(low, metric)} to {number(high, metric)}"


def _is_overall(scores: "Scores") -> bool:
    return scores.dataset is None and scores.label is None and scores.fold is None


def _show_headline(scores: "Scores") -> None:
    samples = counted(scores.samples, "sample")
    groups = counted(scores.groups, "split group")
    say(f"{SEEN_TITLES[scores.seen]}: {samples} in {groups}, {scores.with_lesion:,} with a lesion.", "bold")
    if scores.seen == "validation":
        say("A val part picks the checkpoint, so its figures are optimistic.", "yellow")
    rows = []
    for metric, figure in scores.metrics.items():
        title, measured_on = METRICS[metric]
        rows.append((title, number(figure.value, metric), interval(figure.low, figure.high, metric), measured_on))
    table(["Metric", "Value", "95% interval", "Of"], rows)
    say(f"Missed, with an empty prediction on a lesion: {counted(scores.missed, 'frame')}.")


def _show_breakdowns(all_scores: Sequence["Scores"], with_overall: bool) -> None:
    """Show the scores by label, by dataset and by fold, each where there are several.

    A label's seen and unseen rows lie together, since labels differ both in how they leak and in how hard they are.
    """
    rows = []
    if with_overall:
        for scores in filter(_is_overall, all_scores):
            rows.append(_breakdown_row("all", scores))
    breakdowns = {
        "label": [scores for scores in all_scores if scores.label and not scores.dataset],
        "dataset": [scores for scores in all_scores if scores.dataset and not scores.label],
        "fold": [scores for scores in all_scores if scores.fold is not None],
    }
    for field, breakdown in breakdowns.items():
        value_of = attrgetter(field)
        if len(set(map(value_of, breakdown))) > 1:
            for scores in sorted(breakdown, key=value_of):
                name = f"fold {scores.fold}" if field == "fold" else value_of(scores)
                rows.append(_breakdown_row(name, scores))
    if rows:
        table(["", "Seen", "Samples", "Dice per image", "Pooled", "False alarms"], rows)


def _breakdown_row(name: str, scores: "Scores") -> list[object]:
    row: list[object] = [name, scores.seen, scores.samples]
    for metric in ("dice", "dice_pooled", "false_alarms"):
        row.append(_brief_figure(scores.metrics.get(metric), metric))
    return row


def _brief_figure(figure: "Figure | None", metric: str) -> str:
    """Format a figure for a narrow table, where only the Dice has its interval."""
    if figure is None:
        return ""
    text = number(figure.value, metric)
    if metric == "dice" and figure.low is not None:
        text += f" ({figure.low:.2f}–{figure.high:.2f})"
    return text
