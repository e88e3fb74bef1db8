"""busdata status and busdata verify"""

from collections import Counter
from typing import TYPE_CHECKING

import typer

import busdata
from busdata.cli.options import WORKSPACE, Json, Manifests, Scheduler
from busdata.cli.output import run, say
from busdata.wording import counts

if TYPE_CHECKING:
    from busdata.survey import Status


def status(manifests: Manifests = WORKSPACE, json: Json = False) -> None:
    """Show what the workspace holds and what is stale."""
    run(lambda: busdata.status(manifests=manifests), show_status, json)


def verify(scheduler: Scheduler = None, manifests: Manifests = WORKSPACE, json: Json = False) -> None:
    """Rehash every table, file and run; exit with 1 if one is damaged, changed or gone."""
    result = run(lambda: busdata.verify(manifests=manifests, scheduler=scheduler), show_verified, json)
    raise typer.Exit(int(not result.ok))


def show_verified(result: "Status") -> None:
    show_status(result)
    states = counts(Counter(one.state for one in result.artefacts))
    if result.ok:
        say(f"No damage was found, and the datasets are as they were ingested: {states}.", "bold green")
    else:
        say(f"Something is damaged, changed or gone: {states}.", "bold red")


def show_status(result: "Status") -> None:
    for one in result.artefacts:
        name = one.kind if one.name == one.kind else f"{one.kind} {one.name}"
        say(f"{one.state:8} {name}: {one.detail}", {"current": "", "damaged": "red"}.get(one.state, "yellow"))
    if not any(one.kind == "dataset" for one in result.artefacts):
        remedy = "Run busdata audit PATH, or name your workspace with -m"
        say(f"The workspace {result.workspace} holds no dataset. {remedy}.")
