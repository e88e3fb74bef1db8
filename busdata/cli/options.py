"""The options that every command takes."""

from pathlib import Path
from typing import Annotated

from typer import Option

Manifests = Annotated[Path, Option("--manifests", "-m", metavar="DIR", help="The workspace.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Do the heavy work on this Dask cluster.")]
WORKSPACE = Path("manifests")
Device = Annotated[str, Option(metavar="auto|cuda|cpu", help="By default CUDA where there is one.")]
MicroBatch = Annotated[int | None, Option(metavar="N", help="Samples in one forward pass; fewer need less memory.")]
