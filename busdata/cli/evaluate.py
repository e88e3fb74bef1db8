"""busdata evaluate"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import busdata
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
EXPOSURES = {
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
    wholes = {one.seen: one for one in result.scores if (one.dataset, one.label, one.fold) == (None, None, None)}
    where = "whole datasets" if result.part == "all" else f"the {result.part} part of {result.split}"
    say(f"{result.subject.name} on {where}: {counted(result.rows['sample_id'].nunique(), 'sample')}.", "cyan")
    if result.left_out:
        say(f"Not scored: {counts(result.left_out)}.", "yellow")
    for seen, routes in result.routes.items():
        if not (result.headline and seen == result.headline.seen):
            samples = counted(wholes[seen].samples, "sample")
            say(f"{EXPOSURES[seen]}: {samples} ({by_route(routes)}), scored apart.", "yellow")
    if result.headline:
        _show_headline(result.headline)
    else:
        say("The model has seen every one of these samples, so there is no headline figure.", "bold red")
    _show_strata(result.scores, every=len(wholes) > 1 or not result.headline)
    for note in result.notes:
        say(note)
    say(f"The summary, each sample's scores and the pictures are in {result.folder}")


def number(value: float, metric: str, sign: str = "") -> str:
    return f"{value:{sign}.{2 if metric.startswith('hd95') else 4 if metric in ('accuracy', 'specificity') else 3}f}"


def span(low: float | None, high: float | None, metric: str) -> str:
    return "" if low is None or high is None else f"{number(low, metric)} to {number(high, metric)}"


def _show_headline(scores: "Scores") -> None:
    samples, groups = counted(scores.samples, "sample"), counted(scores.groups, "split group")
    say(
        f"{EXPOSURES[scores.seen]}: {samples} in {groups}, {scores.with_lesion:,} with a lesion.",
        "bold",
    )
    if scores.seen == "validation":
        say("A val part picks the checkpoint, so its figures are optimistic.", "yellow")
    table(
        ["Metric", "Value", "95% interval", "Of"],
        (
            (METRICS[name][0], number(one.value, name), span(one.low, one.high, name), METRICS[name][1])
            for name, one in scores.metrics.items()
        ),
    )
    say(f"Missed, with an empty prediction on a lesion: {counted(scores.missed, 'frame')}.")


def _show_strata(scores: Sequence["Scores"], every: bool) -> None:
    """Each label's exposures lie together, since labels differ both in how they leak and in how hard they are."""
    breakdowns = {
        "": [one for one in scores if (one.dataset, one.label, one.fold) == (None, None, None)] * every,
        "label": [one for one in scores if one.label and not one.dataset],
        "dataset": [one for one in scores if one.dataset and not one.label],
        "fold": [one for one in scores if one.fold is not None],
    }
    rows: list[Iterable[object]] = []
    for kind, own in breakdowns.items():
        if not kind or len({getattr(one, kind) for one in own}) > 1:
            for one in sorted(own, key=lambda one: getattr(one, kind, "")):
                name = f"fold {one.fold}" if kind == "fold" else getattr(one, kind, "all")
                figures = (
                    _brief(one.metrics.get(metric), metric) for metric in ("dice", "dice_pooled", "false_alarms")
                )
                rows.append((name, one.seen, one.samples, *figures))
    if rows:
        table(["", "Seen", "Samples", "Dice per image", "Pooled", "False alarms"], map(tuple, rows))


def _brief(figure: "Figure | None", metric: str) -> str:
    if figure is None:
        return ""
    spread = f" ({figure.low:.2f}–{figure.high:.2f})" if metric == "dice" and figure.low is not None else ""
    return number(figure.value, metric) + spread
