"""busdata prior"""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import busdata
from busdata.cli.options import WORKSPACE, Json, Manifests
from busdata.cli.output import run, say, table
from busdata.wording import counted

if TYPE_CHECKING:
    from busdata.api.prior import Priors
    from busdata.priors.record import Covered, Prior
    from busdata.priors.rectangle import Rectangle


def prior(
    split: Annotated[str, Argument(help="The split's name.")],
    threshold: Annotated[float, Option(metavar="T", help="High probability is above this share of the peak.")] = 0.3,
    fold: Annotated[int | None, Option(metavar="J", help="Only this fold, from 0; by default every fold.")] = None,
    dataset: Annotated[list[str] | None, Option(help="Count only this dataset; may be repeated.")] = None,
    per_volume: Annotated[bool, Option("--per-volume", help="Count a volume or video once, not each frame.")] = False,
    sweep: Annotated[bool, Option("--sweep", help="Show the rectangle for each T from 0.1 to 0.9.")] = False,
    test: Annotated[bool, Option("--test", help="Measure the coverage of the test part too.")] = False,
    manifests: Manifests = WORKSPACE,
    json: Json = False,
) -> None:
    """Find where a split's training lesions lie: a heatmap and RAT-Net's two rectangles."""
    run(
        lambda: busdata.prior(
            split,
            manifests=manifests,
            threshold=threshold,
            fold=fold,
            datasets=dataset or (),
            per_volume=per_volume,
            test=test,
        ),
        lambda result: show_priors(result, sweep),
        json,
    )


def show_priors(result: "Priors", sweep: bool = False) -> None:
    for found, path in zip(result.priors, result.paths, strict=True):
        say(f"{'' if found.fold is None else f'Fold {found.fold}: '}{found.summary}.", "bold")
        _show_regions(found)
        if sweep:
            rows = [(step.threshold, *_place(step.rectangle), _share(step.val)) for step in found.sweep]
            table(["T", "Rows", "Columns", "Covers val"], rows)
        if found.stretch:
            say(
                f"{found.stretch.sample_id} stretches the suspicious rectangle most; "
                f"without that lesion it would be {found.stretch.without.extent}."
            )
        say(f"Prior: {path}, with its heatmap (.npy) and picture (.png)")
        say("")
    say(f"Report: {result.report}")


def _show_regions(found: "Prior") -> None:
    parts = found.coverage.values()
    table(
        ["Region", "Rows", "Columns", *(f"Covers {part}" for part in found.coverage)],
        [
            ("suspicious", *_place(found.suspicious), *(_share(part.suspicious) for part in parts)),
            ("high probability", *_place(found.high_probability), *(_share(part.high_probability) for part in parts)),
        ],
    )
    if parts:
        counts = " and ".join(counted(one.lesions, f"{part} lesion") for part, one in found.coverage.items())
        say(f"Of {counts}: the share wholly inside (and the mean share of a lesion's pixels).")
    for part in found.inputs:
        if part != "train" and part not in found.coverage:
            say(f"There is no {part} lesion on which to measure the coverage.")


def _place(rectangle: "Rectangle") -> tuple[str, str]:
    return f"{rectangle.top:.3f}–{rectangle.bottom:.3f}", f"{rectangle.left:.3f}–{rectangle.right:.3f}"


def _share(covered: "Covered | None") -> str:
    return f"{_percent(covered.whole)} ({_percent(covered.pixels)})" if covered else ""


def _percent(share: float) -> str:
    """100% only where nothing is left out."""
    return f"{share if share == 1 else min(share, 0.99):.0%}"
