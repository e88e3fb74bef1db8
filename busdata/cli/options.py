"""The options that every command takes."""

from pathlib import Path
from typing import Annotated

from typer import Option

Manifests = Annotated[Path, Option("--manifests", "-m", metavar="DIR", help="The workspace.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead.")]
WORKSPACE = Path("manifests")
