"""busdata export"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import busdata
from busdata.cli.options import WORKSPACE, Json, Manifests
from busdata.cli.output import caveat, run, say
from busdata.wording import counted, counts

if TYPE_CHECKING:
    from busdata.exports.write import Export


def export(
    format: Annotated[str, Argument(help="nnunet, monai, coco, csv, folders or croissant.")],
    split: Annotated[str, Option(metavar="NAME", help="The split to export.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
    dataset: Annotated[list[str] | None, Option(help="Export only this dataset; may be repeated.")] = None,
    slices: Annotated[bool, Option("--slices", help="Write the slices of volumes as 2D images.")] = False,
    keep_names: Annotated[bool, Option("--keep-names", help="Keep your files' names, ids in them too.")] = False,
    manifests: Manifests = WORKSPACE,
    json: Json = False,
) -> None:
    """Write a leak-free split in another tool's format, with a data card."""
    run(
        lambda: busdata.export(
            format,
            split=split,
            out=out,
            manifests=manifests,
            datasets=dataset or (),
            slices=slices,
            keep_names=keep_names,
        ),
        show_export,
        json,
    )


def show_export(result: "Export") -> None:
    kinds = {"image": result.cases - result.volumes, "volume": result.volumes}
    written = " and ".join(counted(count, kind) for kind, count in kinds.items() if count)
    parts = sorted(result.parts.items(), key=lambda part: part[0] == "test")
    say(f"Exported {written}: {counts(dict(parts))}.")
    if result.supervision.get("mask"):
        say("Mask files hold 0 and 1, so a picture viewer shows them black.")
    for kind, words in (("box", "Box-only"), ("none", "Unannotated")):
        if count := result.supervision.get(kind):
            say(f"{words}, and so without a mask: {count:,}.", "yellow")
    for cause, count in result.left_out.items():
        say(f"Left out: {counted(count, 'sample')} ({cause}).", "yellow")
    for note in result.notes:
        say(note)
    caveat(result.without_patients)
    if result.renamed:
        aliases = ", ".join(f"{name} is {alias}" for name, alias in result.aliases.items())
        say(f"In the export, {aliases}. The old names stay with you, in {result.renamed}")
    say(f"Export: {result.path}")
