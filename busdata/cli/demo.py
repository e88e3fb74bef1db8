"""busdata demo"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import busdata
from busdata.cli.audit import show_audit
from busdata.cli.evaluate import show_evaluation
from busdata.cli.leaks import show_verdict
from busdata.cli.options import Json
from busdata.cli.output import run, say
from busdata.cli.prior import show_priors
from busdata.cli.split import show_split
from busdata.cli.train import show_training

if TYPE_CHECKING:
    from busdata.api.demo import Demo


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where to draw the phantoms.")] = Path("demo"),
    manifests: Annotated[Path | None, Option("--manifests", "-m", metavar="DIR", help="By default in --out.")] = None,
    json: Json = False,
) -> None:
    """Run the whole flow on phantoms with planted duplicates and faults."""
    result = run(lambda: busdata.demo(out, manifests=manifests), show_demo, json)
    raise typer.Exit(0 if result.leaks.clean else 1)


def show_demo(result: "Demo") -> None:
    say("$ busdata audit", "bold")
    show_audit(result.audit)
    say("$ busdata split demo", "bold")
    show_split(result.split)
    say("$ busdata leaks demo", "bold")
    show_verdict(result.leaks)
    say("$ busdata prior demo", "bold")
    show_priors(result.prior)
    say(f"$ busdata leaks official --round {result.official.rounds[0].name}", "bold")
    show_verdict(result.official)
    for model, training in result.trainings.items():
        say(f"$ busdata train {model} --split demo --preset smoke", "bold")
        show_training(training, result.workspace)
    if result.evaluation:
        say(f"$ busdata evaluate {result.evaluation.subject.path}", "bold")
        show_evaluation(result.evaluation)
        say("The smoke preset trains for seconds, so its scores mean little.")
    else:
        say("To see the training too, run pip install 'busdata[train]'.", "yellow")
    say(f"Found {result.found_pairs} of the {result.planted_pairs} planted pairs. Open {result.audit.report}", "bold")
