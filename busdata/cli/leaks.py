"""busdata leaks"""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument

import busdata
from busdata.cli.options import WORKSPACE, Json, Manifests
from busdata.cli.output import caveat, counts, run, say
from busdata.wording import counted

if TYPE_CHECKING:
    from busdata.api.leaks import Verdict

EXAMPLES = 5


def leaks(
    split: Annotated[str, Argument(help="The split's name.")],
    manifests: Manifests = WORKSPACE,
    json: Json = False,
) -> None:
    """Check a split against the files as they are now; exit with 1 if it leaks."""
    raise typer.Exit(int(not run(lambda: busdata.leaks(split, manifests=manifests), show_verdict, json).clean))


def show_verdict(result: "Verdict") -> None:
    for crossing in result.crossings:
        for part, other in (crossing.parts, crossing.parts[::-1]):
            routes = ", ".join(f"{count:,} by {route}" for route, count in crossing.routes[part].items())
            say(f"{part}: {crossing.images[part]:,} of {result.parts[part]:,} images linked to {other} ({routes})")
        for leak in crossing.leaks[-EXAMPLES:]:
            say(f"  {leak.sample_id} ({leak.part}) and {leak.partner}: {leak.route}", "dim")
    if result.clean:
        say(f"{result.split} is clean: nothing links its parts ({counts(result.parts)}).", "bold green")
        caveat(result.without_patients)
    else:
        say(f"{result.split} leaks: {counted(result.leaking, 'image')} are linked to another part.", "bold red")
    if result.changed:
        say(
            f"The split is stale: {counted(len(result.changed), 'sample')} changed, such as {result.changed[0]}.",
            "yellow",
        )
    if result.unassigned:
        say(f"In no part: {counted(result.unassigned, 'sample')} that the split does not list.", "yellow")
