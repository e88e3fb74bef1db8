"""busdata compare"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

import busdata
from busdata.cli.evaluate import METRICS, Datasets, Part, Round, Split, interval, number
from busdata.cli.leaks import Columns
from busdata.cli.options import WORKSPACE, Device, Json, Manifests, MicroBatch, known_run
from busdata.cli.output import run, say, table
from busdata.wording import counted, counts

if TYPE_CHECKING:
    from busdata.scoring.comparison import Comparison, Entrant

TABLES = (  # each fits a terminal of 80 columns
    ("dice", "iou", "hd95_mm", "hd95_px"),
    ("dice_volume", "dice_pooled", "iou_pooled", "accuracy"),
    ("sensitivity", "specificity", "detection", "false_alarms"),
)
TESTED = ("dice", "dice_volume", "dice_pooled", "iou", "hd95_mm", "hd95_px", "accuracy", "false_alarms")


def compare(
    folders: Annotated[list[Path], Argument(metavar="RUN...", help="Runs or evaluations; the first is the baseline.")],
    split: Split = None,
    part: Part = None,
    dataset: Datasets = None,
    turn: Round = None,
    column: Columns = None,
    device: Device = "auto",
    micro_batch: MicroBatch = None,
    manifests: Manifests = WORKSPACE,
    json: Json = False,
) -> None:
    """Set runs side by side on the samples that none has seen, with a paired test against the first."""
    run(
        lambda: busdata.compare(
            [known_run(folder, manifests) for folder in folders],
            split=split,
            part=part,
            datasets=dataset or (),
            round=turn,
            column=column or (),
            manifests=manifests,
            device=device,
            micro_batch=micro_batch,
        ),
        show_comparison,
        json,
    )


def show_comparison(result: "Comparison") -> None:
    entrants = result.entrants
    groups = counted(result.groups, "split group")
    say(f"On {counted(result.samples, 'sample')} in {groups}, which all share and none trained on.", "cyan")
    if result.left_out:
        say(f"Left out: {counts(result.left_out)}.", "yellow")
    _show_entrants(entrants)
    if entrants[0].settings:
        _show_settings(entrants)
    for metrics in TABLES:
        _show_metrics(entrants, metrics)
    _show_differences(entrants)
    say("Means per image leave out empty frames, and ± is their standard deviation.", "dim")
    say("p is of a paired test that swaps whole split groups, uncorrected for the number of tests.", "dim")
    for note in result.notes:
        say(note)


def _show_entrants(entrants: Sequence["Entrant"]) -> None:
    rows = []
    for place, entrant in enumerate(entrants, 1):
        rows.append((place, entrant.name, entrant.parameters or "", entrant.scores.missed))
    table(["#", "Name", "Parameters", "Missed frames"], rows)


def _show_settings(entrants: Sequence["Entrant"]) -> None:
    rows = []
    for name in entrants[0].settings:
        values = [_setting_text(entrant.settings[name]) for entrant in entrants]
        rows.append([name, *values])
    places = range(1, len(entrants) + 1)
    table(["Setting", *map(str, places)], rows)


def _show_metrics(entrants: Sequence["Entrant"], metrics: Sequence[str]) -> None:
    """Show a table of those of `metrics` that any entrant has."""
    measured: set[str] = set()
    for entrant in entrants:
        measured.update(entrant.scores.metrics)
    shown = [metric for metric in metrics if metric in measured]
    if not shown:
        return
    rows = []
    for place, entrant in enumerate(entrants, 1):
        figures = [_figure_text(entrant, metric) for metric in shown]
        rows.append([str(place), *figures])
    titles = [METRICS[metric][0] for metric in shown]
    table(["#", *titles], rows)


def _show_differences(entrants: Sequence["Entrant"]) -> None:
    rows = []
    for metric in TESTED:
        title = METRICS[metric][0]
        for place, entrant in enumerate(entrants, 1):
            gap = entrant.against_first.get(metric)
            if gap:
                difference = number(gap.value, metric, "+")
                rows.append((title, place, difference, interval(gap.low, gap.high, metric), _p_text(gap.p)))
    table(["Against 1", "#", "Difference", "95% interval", "p"], rows)


def _setting_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return str(value)


def _figure_text(entrant: "Entrant", metric: str) -> str:
    figure = entrant.scores.metrics.get(metric)
    if not figure:
        return ""
    text = number(figure.value, metric)
    if figure.sd is not None:
        text += f" ± {number(figure.sd, metric)}"
    return text


def _p_text(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"
