"""busdata split"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

import busdata
from busdata.cli.options import WORKSPACE, Json, Manifests
from busdata.cli.output import caveat, run, say, table
from busdata.wording import counted, counts

if TYPE_CHECKING:
    from busdata.splits.extend import Changes
    from busdata.splits.stored import SplitSummary


def split(
    name: Annotated[str, Argument(help="The split's name.")],
    ratios: Annotated[
        str | None, Option(help="Train/val/test, by default 70/15/15, or train/test. With --holdout, train/val.")
    ] = None,
    folds: Annotated[
        int | None, Option(metavar="K", help="Fold all but the test part of --ratios or --holdout.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same split.")] = 0,
    dataset: Annotated[list[str] | None, Option(help="Split only this dataset; may be repeated.")] = None,
    holdout: Annotated[
        list[str] | None, Option(metavar="DATASET", help="Test on this dataset alone; may be repeated.")
    ] = None,
    train_only: Annotated[
        list[str] | None, Option(metavar="DATASET", help="Keep this dataset to training; may be repeated.")
    ] = None,
    boxes_train_only: Annotated[
        bool, Option("--boxes-train-only", help="Keep images with boxes and no mask to training.")
    ] = False,
    organ: Annotated[str | None, Option(help="Keep organs other than this one, such as breast, to training.")] = None,
    dedupe: Annotated[bool, Option("--dedupe", help="Leave out copies that a better one shows.")] = False,
    conflicts: Annotated[
        Literal["exclude", "keep"],
        Option(help="Under --dedupe, exclude all copies whose labels or masks conflict, or keep one."),
    ] = "exclude",
    extend: Annotated[str | None, Option(metavar="SPLIT", help="Add new images to this split, moving none.")] = None,
    grow_test: Annotated[bool, Option("--grow-test", help="Let --extend add to the test part.")] = False,
    from_file: Annotated[
        Path | None, Option("--from", metavar="FILE", help="Rebuild a shared split from its Parquet file.")
    ] = None,
    partial: Annotated[bool, Option("--partial", help="Let --from do without images that are not here.")] = False,
    exclude_leaks: Annotated[
        bool, Option("--exclude-leaks", help="If the parts of --extend or --from now leak, exclude the training side.")
    ] = False,
    force: Annotated[bool, Option("--force", help="Replace a split of this name.")] = False,
    manifests: Manifests = WORKSPACE,
    json: Json = False,
) -> None:
    """Make a split that keeps duplicates, patients and series together."""
    run(
        lambda: busdata.split(
            name,
            manifests=manifests,
            ratios=ratios,
            folds=folds,
            seed=seed,
            datasets=dataset or (),
            holdout=holdout or (),
            train_only=train_only or (),
            boxes_train_only=boxes_train_only,
            organ=organ,
            dedupe=dedupe,
            conflicts=conflicts,
            extend=extend,
            grow_test=grow_test,
            from_file=from_file,
            partial=partial,
            exclude_leaks=exclude_leaks,
            force=force,
        ),
        show_split,
        json,
    )


def show_split(result: "SplitSummary") -> None:
    _show_parts(result)
    for miss in result.misses:
        say(miss, "yellow")
    if result.origin:
        _show_origin(result.origin, result.fingerprint)
    _show_exclusions(result.exclusions)
    caveat(result.without_patients)
    say(f"Fingerprint: {result.fingerprint}")
    say(f"Split: {result.path}")


def _show_parts(result: "SplitSummary") -> None:
    parts = result.parts
    columns: dict[str, list[object]] = {"Part": [part.name for part in parts], "Images": [part.count for part in parts]}
    annotation = result.counted.removeprefix("images").strip()
    if annotation:
        columns[annotation.capitalize()] = [part.counted for part in parts]
    columns["Share"] = ["" if part.share is None else f"{part.share:.1%}" for part in parts]
    each_is_a_patient = all(part.groups == part.patients for part in parts)
    groups = "Patients" if each_is_a_patient else "Groups"
    columns[groups] = [part.groups for part in parts]
    for label in parts[0].labels:
        columns[label] = [part.labels[label] for part in parts]
    table(list(columns), zip(*columns.values(), strict=True))
    if annotation:
        say(f"Shares, {groups.lower()} and labels count only the {result.counted}.")


def _show_exclusions(exclusions: dict[str, int]) -> None:
    from busdata.splits.assignment import ERRORS, FAULTS

    deliberate = {cause: count for cause, count in exclusions.items() if cause not in FAULTS}
    if deliberate:
        say(f"Excluded on purpose: {counts(deliberate)}.")
    for cause in FAULTS:
        if cause in exclusions:
            images = counted(exclusions[cause], "image")
            say(f"Excluded for errors: {images}." if cause == ERRORS else f"Excluded: {images} {cause}.", "yellow")
    if exclusions:
        say("The split's reason column says why.")


def _show_origin(origin: "Changes", fingerprint: str) -> None:
    if not origin.shared:
        say(f"Added to {origin.name}: {counted(origin.added, 'image')}.")
    elif fingerprint == origin.fingerprint:
        say(f"Rebuilt from {origin.name}, with the same fingerprint.")
    else:
        say(f"Rebuilt from {origin.name}, with another fingerprint than its {origin.fingerprint}.", "yellow")
    for difference in origin.differences.sentences():
        say(difference, "yellow")
    for link in origin.links:
        say(f"{origin.name} leaks by a new link: {link}.", "yellow")
