"""busdata ingest"""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import busdata
from busdata.cli.options import WORKSPACE, Json, Manifests, Scheduler, command
from busdata.cli.output import run, say, show_questions
from busdata.findings import CHECKS
from busdata.wording import counted, counts

if TYPE_CHECKING:
    from busdata.api.ingest import Ingest
    from busdata.auditing import DatasetSummary


def ingest(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="A folder or .zip for each dataset.")],
    source: Annotated[str | None, Option(metavar="ID", help="The layout, if it is not recognised.")] = None,
    name: Annotated[str | None, Option(help="The dataset's name; by default its source's or its folder's.")] = None,
    table: Annotated[Path | None, Option(metavar="FILE", help="A CSV or xlsx table of patients and labels.")] = None,
    pattern: Annotated[
        list[str] | None,
        Option(metavar="PATTERN", help="What the paths mean, such as '{}_{patient}_{side}'; may be repeated."),
    ] = None,
    no_patients: Annotated[bool, Option("--no-patients", help="The paths name no patients.")] = False,
    column: Annotated[
        list[str] | None, Option(metavar="FIELD=HEADER", help="A table's column, as in patient='Hosp No'.")
    ] = None,
    label: Annotated[list[str] | None, Option(metavar="WORD=LABEL", help="A class, as in IDC=malignant.")] = None,
    exact_ids: Annotated[bool | None, Option(help="Whether 007 and 7 in one table are two patients.")] = None,
    cohort: Annotated[str | None, Option(help="Datasets of one cohort share their patient ids.")] = None,
    organ: Annotated[str | None, Option(help="What your own images show, such as breast or thyroid.")] = None,
    axes: Annotated[str | None, Option(help="A volume's axes, fastest first; by default lateral,depth,sweep.")] = None,
    segment: Annotated[str | None, Option(help="The lesion's name or number in a file of several segments.")] = None,
    lesion_free: Annotated[bool | None, Option(help="Images without a mask are known to show no lesion.")] = None,
    keep_columns: Annotated[bool | None, Option(help="Keep the other columns of the table.")] = None,
    relocate: Annotated[bool, Option("--relocate", help="A known dataset has moved to PATH.")] = False,
    new_key: Annotated[bool, Option("--new-key", help="secret.key is lost; give your patients new ids.")] = False,
    scheduler: Scheduler = None,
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
            pattern=pattern or (),
            no_patients=no_patients,
            column=column or (),
            label=label or (),
            exact_ids=exact_ids,
            cohort=cohort,
            organ=organ,
            axes=axes,
            segment=segment,
            lesion_free=lesion_free,
            keep_columns=keep_columns,
            relocate=relocate,
            new_key=new_key,
            scheduler=scheduler,
        ),
        lambda result: show_ingest(result, manifests),
        json,
    )


def show_ingest(result: "Ingest", manifests: Path) -> None:
    for dataset in result.datasets:
        show_datasets([dataset])
        for example in result.examples:
            if example.dataset == dataset.name:
                facts = ", ".join(f"{name} {value}" for name, value in example.facts.items())
                say(f"  {example.path}: {facts or 'no patient, label or mask'}", "dim")
    examples = {finding.check: finding.message for finding in reversed(result.findings)}
    show_findings(Counter(finding.check for finding in result.findings), examples)
    show_questions(result.questions)
    say(f"Next: {command(manifests, 'audit')}")


def show_datasets(datasets: Sequence["DatasetSummary"]) -> None:
    for one in datasets:
        line = f"{one.name} ({one.source}): {counted(one.samples, 'image')}"
        if one.series:
            line += f" in {one.series:,} series"
        facts = {"with masks": one.masks, "with boxes": one.boxes, "patients": one.patients, **one.labels}
        known = {fact: count for fact, count in facts.items() if count}
        say(f"{line}; {counts(known)}" if known else line, "cyan")
        if one.patterns:
            options = " ".join(f"--pattern {shlex.quote(text)}" for text in one.patterns)
            say(f"  Its paths are read with {options}")


def show_findings(tally: Mapping[str, int], examples: Mapping[str, str]) -> None:
    for name, check in CHECKS.items():
        if name in tally and name not in ("duplicate", "question"):
            say(
                f"{check.severity}: {check.title} ({tally[name]:,})",
                {"error": "red", "warning": "yellow"}.get(check.severity, ""),
            )
            say(f"  {examples[name]}", "dim")
