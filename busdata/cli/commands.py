"""The commands and their options."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import busdata
from busdata.cli.output import run

app = typer.Typer(
    help="Find and prove duplicates in ultrasound datasets, and build leak-free splits.",
    epilog="Exit codes: 0 done; 1 a gate failed; 2 bad input or usage.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Manifests = Annotated[Path, Option("--manifests", "-m", metavar="DIR", help="The workspace.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead.")]
WORKSPACE = Path("manifests")


class Method(StrEnum):
    default = "default"
    phash = "phash"


class Severity(StrEnum):
    error = "error"
    warning = "warning"
    info = "info"


def _print_version(asked: bool) -> None:
    if asked:
        print(f"busdata {busdata.__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


@app.command()
def ingest(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="A folder or .zip for each dataset.")],
    source: Annotated[str | None, Option(metavar="ID", help="The layout, if it is not recognised.")] = None,
    name: Annotated[str | None, Option(help="The dataset's name; by default its source's or its folder's.")] = None,
    table: Annotated[Path | None, Option(metavar="FILE", help="A CSV or xlsx table of patients and labels.")] = None,
    cohort: Annotated[str | None, Option(help="Datasets of one cohort share their patient ids.")] = None,
    axes: Annotated[str | None, Option(help="A volume's axes, fastest first; by default lateral,depth,sweep.")] = None,
    segment: Annotated[str | None, Option(help="The lesion's name or number in a file of several segments.")] = None,
    lesion_free: Annotated[bool | None, Option(help="Images without a mask are known to show no lesion.")] = None,
    keep_columns: Annotated[bool | None, Option(help="Keep the other columns of a hospital's table.")] = None,
    relocate: Annotated[bool, Option("--relocate", help="A known dataset has moved to PATH.")] = False,
    manifests: Manifests = WORKSPACE,
    json: Json = False,
) -> None:
    """Read datasets into the workspace."""
    run(
        lambda: busdata.ingest(
            paths,
            manifests=manifests,
            source=source,
            name=name,
            table=table,
            cohort=cohort,
            axes=axes,
            segment=segment,
            lesion_free=lesion_free,
            keep_columns=keep_columns,
            relocate=relocate,
        ),
        json,
    )


@app.command()
def audit(
    paths: Annotated[list[Path] | None, Argument(metavar="[PATH...]", help="Datasets to ingest first.")] = None,
    method: Annotated[Method, Option(help="phash compares perceptual hashes alone.")] = Method.default,
    fail_on: Annotated[Severity | None, Option(help="Exit with 1 on a finding at least this severe.")] = None,
    manifests: Manifests = WORKSPACE,
    json: Json = False,
) -> None:
    """Find duplicates and faults in all datasets together, and write the report."""
    result = run(lambda: busdata.audit(paths or (), manifests=manifests, method=method.value), json)
    raise typer.Exit(int(fail_on is not None and result.fails(fail_on.value)))


@app.command()
def split(
    name: Annotated[str, Argument(help="The split's name.")],
    ratios: Annotated[str | None, Option(help="Train/val/test, by default 70/15/15, or train/test.")] = None,
    folds: Annotated[int | None, Option(metavar="K", help="Fold all but the test part that --ratios asks for.")] = None,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same split.")] = 0,
    dataset: Annotated[list[str] | None, Option(help="Split only this dataset; may be repeated.")] = None,
    force: Annotated[bool, Option("--force", help="Replace a split of this name.")] = False,
    manifests: Manifests = WORKSPACE,
    json: Json = False,
) -> None:
    """Make a split that keeps duplicates, patients and series together."""
    run(
        lambda: busdata.split(
            name, manifests=manifests, ratios=ratios, folds=folds, seed=seed, datasets=dataset or (), force=force
        ),
        json,
    )


@app.command()
def leaks(
    split: Annotated[str, Argument(help="The split's name.")],
    manifests: Manifests = WORKSPACE,
    json: Json = False,
) -> None:
    """Check a split against the files as they are now; exit with 1 if it leaks."""
    raise typer.Exit(int(not run(lambda: busdata.leaks(split, manifests=manifests), json).clean))


@app.command()
def status(manifests: Manifests = WORKSPACE, json: Json = False) -> None:
    """Show what the workspace holds and what is stale."""
    run(lambda: busdata.status(manifests=manifests), json)


@app.command()
def verify(manifests: Manifests = WORKSPACE, json: Json = False) -> None:
    """Rehash every table and file; exit with 1 if one is damaged, changed or gone."""
    raise typer.Exit(int(not run(lambda: busdata.verify(manifests=manifests), json).ok))


@app.command()
def sources(manifests: Manifests = WORKSPACE, json: Json = False) -> None:
    """List the datasets that busdata knows, with their licences and where to get them."""
    run(busdata.list_sources, json)


@app.command()
def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where to draw the phantoms.")] = Path("demo"),
    manifests: Annotated[Path | None, Option("--manifests", "-m", metavar="DIR", help="By default in --out.")] = None,
    json: Json = False,
) -> None:
    """Run the whole flow on phantoms with planted duplicates and faults."""
    raise typer.Exit(int(not run(lambda: busdata.demo(out, manifests=manifests), json).leaks.clean))
