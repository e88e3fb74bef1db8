"""busdata status and busdata verify"""

from typing import TYPE_CHECKING

import typer

import busdata
from busdata.cli.options import WORKSPACE, Json, Manifests, Scheduler
from busdata.cli.output import run, say

if TYPE_CHECKING:
    from busdata.api.status import Status


def status(manifests: Manifests = WORKSPACE, json: Json = False) -> None:
    """Show what the workspace holds and what is stale."""
    run(lambda: busdata.status(manifests=manifests), show_status, json)


def verify(scheduler: Scheduler = None, manifests: Manifests = WORKSPACE, json: Json = False) -> None:
    """Rehash every table and file; exit with 1 if one is damaged, changed or gone."""
    result = run(lambda: busdata.verify(manifests=manifests, scheduler=scheduler), show_status, json)
    raise typer.Exit(int(not result.ok))


def show_status(result: "Status") -> None:
    for one in result.artefacts:
        name = one.kind if one.name == one.kind else f"{one.kind} {one.name}"
        say(f"{one.state:8} {name}: {one.detail}", {"current": "", "damaged": "red"}.get(one.state, "yellow"))
    if not result.artefacts:
        say(f"The workspace {result.workspace} holds no dataset. Run busdata audit PATH.")
