"""busdata compare"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

import busdata
from busdata.cli.evaluate import METRICS, Datasets, Part, Round, Split, number, span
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
            manifests=manifests,
            device=device,
            micro_batch=micro_batch,
        ),
        show_comparison,
        json,
    )


def show_comparison(result: "Comparison") -> None:
    entrants = dict(enumerate(result.entrants, 1))
    first = entrants[1]
    groups = counted(result.groups, "split group")
    say(f"On {counted(result.samples, 'sample')} in {groups}, which all share and none trained on.", "cyan")
    if result.left_out:
        say(f"Left out: {counts(result.left_out)}.", "yellow")
    table(
        ["#", "Name", "Parameters", "Missed frames"],
        ((at, one.name, one.parameters or "", one.scores.missed) for at, one in entrants.items()),
    )
    if first.settings:
        rows = ((name, *(_setting(one.settings[name]) for one in entrants.values())) for name in first.settings)
        table(["Setting", *map(str, entrants)], rows)
    for metrics in TABLES:
        if known := [name for name in metrics if any(name in one.scores.metrics for one in entrants.values())]:
            rows = ((str(at), *(_figure(one, name) for name in known)) for at, one in entrants.items())
            table(["#", *(METRICS[name][0] for name in known)], rows)
    table(
        ["Against 1", "#", "Difference", "95% interval", "p"],
        (
            (METRICS[name][0], at, number(gap.value, name, "+"), span(gap.low, gap.high, name), _p(gap.p))
            for name in TESTED
            for at, one in entrants.items()
            if (gap := one.against_first.get(name))
        ),
    )
    say("Means per image leave out empty frames, and ± is their standard deviation.", "dim")
    say("p is of a paired test that swaps whole split groups, uncorrected for the number of tests.", "dim")
    for note in result.notes:
        say(note)


def _setting(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ", ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)


def _figure(entrant: "Entrant", metric: str) -> str:
    if not (figure := entrant.scores.metrics.get(metric)):
        return ""
    return number(figure.value, metric) + ("" if figure.sd is None else f" ± {number(figure.sd, metric)}")


def _p(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"
