"""busdata audit"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import busdata
from busdata.cli.ingest import show_datasets, show_findings
from busdata.cli.options import WORKSPACE, Json, Manifests, Scheduler, command
from busdata.cli.output import caveat, run, say, show_questions
from busdata.cli.plain import PlainCommand
from busdata.wording import counted, counts

if TYPE_CHECKING:
    from busdata.auditing import Audit


class Method(StrEnum):
    default = "default"
    phash = "phash"


class Severity(StrEnum):
    error = "error"
    warning = "warning"
    info = "info"


class AuditCommand(PlainCommand):
    """Findings name the options of `ingest`, so people try them here."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        own, of_ingest = (
            {name for option in one.get_params(ctx) for name in (*option.opts, *option.secondary_opts)}
            for one in (self, ctx.parent.command.commands["ingest"])
        )
        for name in (word.partition("=")[0] for word in args if word.startswith("--")):
            if name in of_ingest - own:
                ctx.fail(f"{name} describes a dataset. Give it to busdata ingest PATH, then run busdata audit.")
        return super().parse_args(ctx, args)


def audit(
    paths: Annotated[list[Path] | None, Argument(metavar="[PATH...]", help="Datasets to ingest first.")] = None,
    method: Annotated[Method, Option(help="phash compares perceptual hashes alone.")] = Method.default,
    fail_on: Annotated[Severity | None, Option(help="Exit with 1 on a finding at least this severe.")] = None,
    decisions: Annotated[
        Path | None, Option(metavar="FILE", help="Add the decisions that the report saved to the workspace's own.")
    ] = None,
    scheduler: Scheduler = None,
    manifests: Manifests = WORKSPACE,
    json: Json = False,
) -> None:
    """Find duplicates and faults in all datasets together, and write the report."""
    result = run(
        lambda: busdata.audit(
            paths or (), manifests=manifests, method=method.value, decisions=decisions, scheduler=scheduler
        ),
        lambda result: _show_with_next_steps(result, manifests),
        json,
    )
    raise typer.Exit(int(fail_on is not None and result.fails(fail_on.value)))


def _show_with_next_steps(result: "Audit", manifests: Path) -> None:
    from busdata.sources import SOURCES

    show_audit(result)
    if result.questions:
        show_questions(result.questions)
        return
    for one in result.datasets:
        if one.without_patient and not SOURCES[one.source].card.published:
            ingest = command(manifests, "ingest", one.root, "--name", one.name, "--table", "FILE")
            say(f"To keep each patient in one part, list images and their patients in a table: {ingest}", "yellow")
    say(f"Next: {command(manifests, 'split', 'NAME')}")


def show_audit(result: "Audit") -> None:
    show_datasets(result.datasets)
    _show_decisions(result)
    first = result.findings.drop_duplicates("check")
    show_findings(result.finding_counts, dict(zip(first["check"], first["message"], strict=True)))
    series = any(dataset.series for dataset in result.datasets)
    units = f"{result.units:,} stills and series" if series else counted(result.units, "image")
    if result.duplicated:
        say(
            f"{result.duplicated:,} of {units} have a duplicate, in "
            f"{counted(result.duplicate_groups, 'group')}; redundant copies of a frame: {result.redundant:,}.",
            "bold",
        )
    else:
        say(f"No duplicates were found among {units}.", "bold")
    if result.random_leak_with_patients:
        more = result.random_leak_with_patients > result.random_leak
        by_patient = f", and {result.random_leak_with_patients:.0%} counting patients and series" if more else ""
        say(f"A random 80/20 split would leak {result.random_leak:.0%} of its test images by duplicates{by_patient}.")
    if result.method == "phash":
        say("pHash alone misses cropped and mirrored copies, so this audit certifies nothing.", "yellow")
    caveat([dataset.name for dataset in result.datasets if dataset.without_patient])
    say(f"Report: {result.report}")


def _show_decisions(result: "Audit") -> None:
    if intake := result.intake:
        others = {
            "replacing earlier ones": intake.replaced,
            "already known": intake.unchanged,
            "passed over for later ones in the workspace": intake.outdated,
        }
        say(f"Decisions taken in: {counts({'new': intake.new} | {what: n for what, n in others.items() if n})}.")
    if result.decision_counts:
        say(f"Decisions applied: {counts(result.decision_counts)}.")
