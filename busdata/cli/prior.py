"""busdata prior"""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import busdata
from busdata.cli.options import WORKSPACE, Json, Manifests
from busdata.cli.output import run, say, table
from busdata.wording import counted

if TYPE_CHECKING:
    from busdata.api.prior import Priors
    from busdata.priors.prior import Prior, RectangleCoverage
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
        fold = "" if found.fold is None else f"Fold {found.fold}: "
        say(f"{fold}{found.summary}.", "bold")
        _show_regions(found)
        if sweep:
            rows = [
                (step.threshold, *_rows_and_columns(step.rectangle), _coverage_text(step.val)) for step in found.sweep
            ]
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
    """Show both rectangles, and how well each covers the lesions of the other parts."""
    headers = ["Region", "Rows", "Columns"]
    suspicious = ["suspicious", *_rows_and_columns(found.suspicious)]
    high_probability = ["high probability", *_rows_and_columns(found.high_probability)]
    lesion_counts = []
    for part, coverage in found.coverage.items():
        headers.append(f"Covers {part}")
        suspicious.append(_coverage_text(coverage.suspicious))
        high_probability.append(_coverage_text(coverage.high_probability))
        lesion_counts.append(counted(coverage.lesions, f"{part} lesion"))
    table(headers, [suspicious, high_probability])
    if lesion_counts:
        counts = " and ".join(lesion_counts)
        say(f"Of {counts}: the share wholly inside (and the mean share of a lesion's pixels).")
    for part in found.inputs:
        if part != "train" and part not in found.coverage:
            say(f"There is no {part} lesion on which to measure the coverage.")


def _rows_and_columns(rectangle: "Rectangle") -> tuple[str, str]:
    return f"{rectangle.top:.3f}–{rectangle.bottom:.3f}", f"{rectangle.left:.3f}–{rectangle.right:.3f}"


def _coverage_text(covered: "RectangleCoverage | None") -> str:
    return f"{_percent(covered.whole)} ({_percent(covered.pixels)})" if covered else ""


def _percent(share: float) -> str:
    """Format a share, as 100% only where nothing is left out."""
    shown = share if share == 1 else min(share, 0.99)
    return f"{shown:.0%}"
