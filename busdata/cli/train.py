"""busdata train"""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from rich.filesize import decimal
from typer import Argument, Option

import busdata
from busdata.cli.options import WORKSPACE, Json, Manifests, MicroBatch, command
from busdata.cli.output import run, say, table
from busdata.errors import BusdataError

if TYPE_CHECKING:
    from busdata_trainers.outcome import Estimate, Training


def train(
    model: Annotated[str, Argument(help="ratnet or text-guided.")],
    split: Annotated[str, Option(metavar="NAME", help="The split to train and validate on.")],
    fold: Annotated[str | None, Option(metavar="J|all", help="Of a split with folds, from 0.")] = None,
    dataset: Annotated[list[str] | None, Option(help="Train on this dataset only; may be repeated.")] = None,
    preset: Annotated[str, Option(metavar="paper|small|smoke", help="small learns on a CPU.")] = "small",
    config: Annotated[Path | None, Option(metavar="FILE", help="A TOML file of settings to change.")] = None,
    changes: Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="Change any setting.")] = None,
    epochs: Annotated[int | None, Option(metavar="N")] = None,
    batch_size: Annotated[int | None, Option(metavar="N", help="Samples in a step, over all processes.")] = None,
    micro_batch: MicroBatch = None,
    learning_rate: Annotated[float | None, Option(metavar="RATE")] = None,
    seed: Annotated[int | None, Option(metavar="N")] = None,
    device: Annotated[str | None, Option(metavar="auto|cuda|cpu", help="By default CUDA where there is one.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The run folder; by default under runs/.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only estimate the hours, disk and memory.")] = False,
    manifests: Manifests = WORKSPACE,
    json: Json = False,
) -> None:
    """Train a model on a leak-free split. The same command again resumes it."""
    flags = {
        "epochs": epochs,
        "batch_size": batch_size,
        "micro_batch": micro_batch,
        "learning_rate": learning_rate,
        "seed": seed,
        "device": device,
    }
    given = {name: value for name, value in flags.items() if value is not None}

    def work() -> "Training":
        return busdata.train(
            model,
            split=split,
            manifests=manifests,
            fold=fold,
            datasets=dataset or (),
            preset=preset,
            config=config,
            settings=dict(map(_parse_change, changes or ())) | given,
            out=out,
            dry_run=dry_run,
        )

    run(work, lambda result: show_training(result, manifests, smoke=preset == "smoke"), json)


def _parse_change(text: str) -> tuple[str, Any]:
    """Read NAME=VALUE. A list or a table is written as in TOML; the settings' own types make sense of anything else."""
    name, equals, value = text.partition("=")
    if not equals:
        raise BusdataError(f"--set {text} gives no value. Write it as --set NAME=VALUE.")
    name = name.strip().replace("-", "_")
    value = value.strip()
    if not value.startswith(("[", "{")):
        return name, value
    try:
        return name, tomllib.loads(f"v = {value}")["v"]
    except ValueError as error:
        raise BusdataError(f"--set {text} is not written as in TOML: {error}.") from error


def show_training(result: "Training", manifests: Path, *, smoke: bool = False) -> None:
    rows = []
    for dataset, counts in result.counts.items():
        rows.append((dataset, counts["mask"], counts["box"], counts["val"], counts["unused"]))
    table(["Dataset", "Train on masks", "Train on boxes", "Validate", "Not usable"], rows)
    if result.estimate:
        for note in result.notes:  # a run that trains prints them before it starts
            say(note)
        _show_estimate(result.estimate, result.device)
        return
    for trained in result.runs:
        fold = "" if trained.fold is None else f"Fold {trained.fold}: "
        was_finished = trained.resumed_at == trained.steps
        time = "It was already finished" if was_finished else f"It took {_duration(trained.seconds)}"
        say(f"{fold}Best validation Dice {trained.dice:.3f}, at epoch {trained.epoch}. {time}.", "bold")
    if smoke:
        say("The smoke preset trains for seconds, so its scores mean little.")
    say(f"Run: {result.folder}")
    say(f"Score it with: {command(manifests, 'evaluate', result.folder)}")


def _show_estimate(needs: "Estimate", device: str) -> None:
    say(
        f"On {device}: {needs.steps:,} steps in about {_duration(needs.hours * 3600)}, with "
        f"{decimal(needs.disk_bytes)} of disk and {decimal(needs.memory_bytes)} of memory. "
        "Decoding and compiling come on top. Nothing was trained.",
        "bold",
    )


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    if seconds < 7200:
        return f"{seconds / 60:.0f} minutes"
    return f"{seconds / 3600:,.1f} hours"
