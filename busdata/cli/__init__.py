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
    patients,
    predict,
    prior,
    sources,
    split,
    status,
    train,
)
from busdata.cli.plain import PlainCommand, PlainGroup

app = typer.Typer(
    cls=PlainGroup,
    help="Find and prove duplicates in ultrasound datasets, and build leak-free splits.",
    epilog="Exit codes: 0 done; 1 a gate failed; 2 bad input or usage.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

app.command(cls=PlainCommand)(ingest.ingest)
app.command(cls=audit.AuditCommand)(audit.audit)
app.command(cls=PlainCommand)(split.split)
app.command(cls=PlainCommand)(leaks.leaks)
app.command(cls=PlainCommand)(prior.prior)
app.command(cls=PlainCommand)(export.export)
app.command(cls=PlainCommand)(train.train)
app.command(cls=PlainCommand)(evaluate.evaluate)
app.command(cls=PlainCommand)(compare.compare)
app.command(cls=PlainCommand)(predict.predict)
app.command(cls=PlainCommand)(patients.patients)
app.command(cls=PlainCommand)(status.status)
app.command(cls=PlainCommand)(status.verify)
app.command(cls=PlainCommand)(sources.sources)
app.command(cls=PlainCommand)(demo.demo)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"busdata {busdata.__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass
