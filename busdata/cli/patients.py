"""busdata patients"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import busdata
from busdata.cli.options import WORKSPACE, Json, Manifests
from busdata.cli.output import run, say
from busdata.wording import counted

if TYPE_CHECKING:
    from busdata.api.patients import Patients


def patients(
    out: Annotated[Path, Option(metavar="FILE", help="A new CSV file.")],
    manifests: Manifests = WORKSPACE,
    json: Json = False,
) -> None:
    """List your own patient ids beside their pseudonyms, to join results to your tables."""
    run(lambda: busdata.patients(manifests=manifests, out=out), show_patients, json)


def show_patients(result: "Patients") -> None:
    say(f"{counted(result.patients, 'patient')} in {counted(result.samples, 'sample')}: {result.path}")
    say("It holds your own ids, so keep it as private as your data.", "yellow")
