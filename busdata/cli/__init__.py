"""The command line. Commands call the package's functions, which import what they need when they run."""

from typing import Annotated

import typer
from typer import Option

import busdata
from busdata.cli import (
    audit,
    compare,
    demo,
    evaluate,
    export,
    ingest,
    leaks,
    predict,
    prior,
    sources,
    split,
    status,
    train,
)

app = typer.Typer(
    help="Find and prove duplicates in ultrasound datasets, and build leak-free splits.",
    epilog="Exit codes: 0 done; 1 a gate failed; 2 bad input or usage.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

app.command()(ingest.ingest)
app.command(cls=audit.AuditCommand)(audit.audit)
app.command()(split.split)
app.command()(leaks.leaks)
app.command()(prior.prior)
app.command()(export.export)
app.command()(train.train)
app.command()(evaluate.evaluate)
app.command()(compare.compare)
app.command()(predict.predict)
app.command()(status.status)
app.command()(status.verify)
app.command()(sources.sources)
app.command()(demo.demo)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"busdata {busdata.__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass
