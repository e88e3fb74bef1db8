"""The options and arguments that commands share."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from busdata.errors import BusdataError

Manifests = Annotated[Path, Option("--manifests", "-m", metavar="DIR", help="The workspace.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Do the heavy work on this Dask cluster.")]
WORKSPACE = Path("manifests")
Device = Annotated[str, Option(metavar="auto|cuda|cpu", help="By default CUDA where there is one.")]
MicroBatch = Annotated[int | None, Option(metavar="N", help="Samples in one forward pass; fewer need less memory.")]


def command(manifests: Path, *words: str | Path) -> str:
    """A next step as it can be pasted, in the same workspace."""
    workspace = () if manifests == WORKSPACE else ("-m", manifests)
    return shlex.join(map(str, ("busdata", *words, *workspace)))


def known_run(folder: Path, manifests: Path) -> Path:
    """Names the workspace's runs if there is no such folder. Whether one that exists is a run, the trainers judge."""
    if folder.expanduser().exists():
        return folder
    runs = sorted(map(str, manifests.expanduser().glob("runs/[!.]*")))
    choice = f"Choose from {', '.join(runs)}" if runs else "Make one with busdata train"
    raise BusdataError(f"There is no run at {folder}. {choice}.")
