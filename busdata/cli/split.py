"""busdata split"""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import busdata
from busdata.cli.options import WORKSPACE, Json, Manifests
from busdata.cli.output import caveat, run, say, table
from busdata.wording import counted

if TYPE_CHECKING:
    from busdata.api.split import Split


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
        show_split,
        json,
    )


def show_split(result: "Split") -> None:
    rows = [(part.name, part.count, f"{part.share:.1%}", *part.labels.values()) for part in result.parts]
    table(["Part", "Images", "Share", *result.parts[0].labels], rows)
    for miss in result.misses:
        say(miss, "yellow")
    if result.excluded:
        say(f"Excluded: {counted(result.excluded, 'image')}; the split's reason column says why.")
    caveat(result.without_patients)
    say(f"Split: {result.path}")
