"""busdata leaks"""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import busdata
from busdata.cli.options import WORKSPACE, Json, Manifests
from busdata.cli.output import caveat, run, say, show_questions
from busdata.wording import by_route, counted, counts

if TYPE_CHECKING:
    from busdata.splits.verdict import Fix, RoundLeaks, Verdict

EXAMPLES = 5  # for each two parts
ALL_EXAMPLES = 15

Columns = Annotated[
    list[str] | None, Option("--column", metavar="FIELD=HEADER", help="A column of the split, as in patient='Hosp No'.")
]


def leaks(
    split: Annotated[
        list[str],
        Argument(help="A split's name; official; or a table, lists of names, a JSON file or train/val/test folders."),
    ],
    fix: Annotated[str | None, Option(metavar="NEW", help="Write the nearest clean split under this name.")] = None,
    force: Annotated[bool, Option("--force", help="Let --fix replace a split of that name.")] = False,
    dataset: Annotated[list[str] | None, Option(help="The dataset that the split is of; may be repeated.")] = None,
    turn: Annotated[str | None, Option("--round", metavar="NAME", help="Only this round or scheme.")] = None,
    column: Columns = None,
    manifests: Manifests = WORKSPACE,
    json: Json = False,
) -> None:
    """Check anybody's split against the files as they are now; exit with 1 unless it is clean."""

    def show(result: "Verdict") -> None:
        show_verdict(result)
        if result.questions:
            show_questions(result.questions)
            say("More may leak than is shown, and --fix writes nothing until you have answered.")
        elif not (result.clean or result.fix):
            say("Add --fix NAME to write the nearest clean split.")

    verdict = run(
        lambda: busdata.leaks(
            split, manifests=manifests, datasets=dataset or (), round=turn, column=column or (), fix=fix, force=force
        ),
        show,
        json,
    )
    raise typer.Exit(int(not verdict.clean))


def show_verdict(result: "Verdict") -> None:
    if result.read:
        say(f"Read {', '.join(result.read)}.", "dim")
    if result.ingested:
        say(f"Ingested into the workspace: {', '.join(result.ingested)}.", "dim")
    for one in result.rounds:
        _show_round(one, result, min(EXAMPLES, ALL_EXAMPLES // max(len(result.crossings), 1)))
    say(result.headline, "bold green" if result.clean else "bold red")
    if result.clean or result.fix:
        caveat(result.without_patients)
    for caution in result.cautions:
        say(caution, "yellow")
    if not result.clean:
        say(f"Pictures: {result.page}")
    if result.fix:
        _show_fix(result.fix)


def _show_round(one: "RoundLeaks", result: "Verdict", examples: int) -> None:
    copies = result.copies

    def named(sample: str) -> str:
        return f"{sample} [{', '.join(copies[sample][:2])}]" if sample in copies else sample

    indent = "  " if one.name else ""
    if one.name:
        passed = "no leak is proven" if result.questions or one.blind else "clean"
        say(f"{one.name} ({counts(one.parts)}): {'leaks' if one.leaking else passed}", "bold")
    for crossing in one.crossings:
        for part, other in (crossing.parts, crossing.parts[::-1]):
            routes = by_route(crossing.routes[part])
            say(f"{indent}{part}: {crossing.images[part]:,} of {one.parts[part]:,} images linked to {other} ({routes})")
        for leak in crossing.held_out()[:examples]:
            partner = "itself" if leak.partner == leak.sample_id else named(leak.partner)
            say(f"{indent}  {named(leak.sample_id)} ({leak.part}) and {partner}: {leak.route}", "dim")


def _show_fix(fix: "Fix") -> None:
    changes = [f"{counted(fix.moved, 'image')} moved"]
    if fix.beside_test:
        changes.append(f"{fix.beside_test:,} excluded as linked to the test part")
    if fix.faulty:
        changes.append(f"{fix.faulty:,} excluded for errors")
    if fix.uncompared:
        changes.append(f"{fix.uncompared:,} excluded as impossible to compare")
    if fix.withdrawn:
        changes.append(f"{fix.withdrawn:,} excluded by your decision")
    say(f"{fix.name} is clean ({counts(fix.parts)}): {', '.join(changes)}.", "green")
    if fix.note:
        say(fix.note, "yellow")
    say(f"Split: {fix.path}")
