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
    from busdata_trainers.outcome import Training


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
    flags = {"epochs": epochs, "batch_size": batch_size, "micro_batch": micro_batch, "learning_rate": learning_rate}
    given = {name: value for name, value in (flags | {"seed": seed, "device": device}).items() if value is not None}

    def work() -> "Training":
        return busdata.train(
            model,
            split=split,
            manifests=manifests,
            fold=fold,
            datasets=dataset or (),
            preset=preset,
            config=config,
            settings=dict(map(_change, changes or ())) | given,
            out=out,
            dry_run=dry_run,
        )

    run(work, lambda result: show_training(result, manifests, smoke=preset == "smoke"), json)


def _change(text: str) -> tuple[str, Any]:
    """A list or a table is written as in TOML. The settings' own types make sense of anything else."""
    name, equals, value = (word.strip() for word in text.partition("="))
    if not equals:
        raise BusdataError(f"--set {text} gives no value. Write it as --set NAME=VALUE.")
    try:
        return name.replace("-", "_"), tomllib.loads(f"v = {value}")["v"] if value.startswith(("[", "{")) else value
    except ValueError as error:
        raise BusdataError(f"--set {text} is not written as in TOML: {error}.") from error


def show_training(result: "Training", manifests: Path, *, smoke: bool = False) -> None:
    headers = ["Dataset", "Train on masks", "Train on boxes", "Validate", "Not usable"]
    table(
        headers,
        [(name, *(one[use] for use in ("mask", "box", "val", "unused"))) for name, one in result.counts.items()],
    )
    if needs := result.estimate:
        for note in result.notes:  # a run that trains prints them before it starts
            say(note)
        say(
            f"On {result.device}: {needs.steps:,} steps in about {_duration(needs.hours * 3600)}, with "
            f"{decimal(needs.disk_bytes)} of disk and {decimal(needs.memory_bytes)} of memory. "
            "Decoding and compiling come on top. Nothing was trained.",
            "bold",
        )
        return
    for one in result.runs:
        fold = "" if one.fold is None else f"Fold {one.fold}: "
        time = "It was already finished" if one.resumed_at == one.steps else f"It took {_duration(one.seconds)}"
        say(f"{fold}Best validation Dice {one.dice:.3f}, at epoch {one.epoch}. {time}.", "bold")
    if smoke:
        say("The smoke preset trains for seconds, so its scores mean little.")
    say(f"Run: {result.folder}")
    say(f"Score it with: {command(manifests, 'evaluate', result.folder)}")


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.1f} hours"
