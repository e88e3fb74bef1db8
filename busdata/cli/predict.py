"""busdata predict"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import busdata
from busdata.cli.options import WORKSPACE, Device, Json, Manifests, MicroBatch, known_run
from busdata.cli.output import run, say
from busdata.wording import counted

if TYPE_CHECKING:
    from busdata.api.predict import Prediction

SEVERITY_STYLES = {"error": "red", "warning": "yellow"}


def predict(
    folder: Annotated[Path, Argument(metavar="RUN", help="A run's folder; a cross-validation's folds vote.")],
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Images, videos, volumes, folders or .zip files.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the masks.")],
    source: Annotated[str | None, Option(metavar="ID", help="The layout, if it is not recognised.")] = None,
    axes: Annotated[str | None, Option(help="A volume's axes, fastest first; by default as in training.")] = None,
    organ: Annotated[str | None, Option(help="What the images show, for a model that is guided by text.")] = None,
    device: Device = "auto",
    micro_batch: MicroBatch = None,
    manifests: Manifests = WORKSPACE,
    json: Json = False,
) -> None:
    """Write a run's masks for new images, videos and volumes, at their own size and geometry."""
    result = run(
        lambda: busdata.predict(
            known_run(folder, manifests),
            paths,
            out=out,
            manifests=manifests,
            source=source,
            axes=axes,
            organ=organ,
            device=device,
            micro_batch=micro_batch,
        ),
        show_prediction,
        json,
    )
    if not result.complete:
        raise Exit(1)


def show_prediction(result: "Prediction") -> None:
    voted = f", by a vote of {len(result.runs)} folds" if len(result.runs) > 1 else ""
    swept = counted(result.frames - result.stills, "frame")
    say(f"Segmented {counted(result.stills, 'still')} and {swept} of videos and volumes{voted}.", "cyan")
    say(f"Marked a lesion in {result.with_lesion:,} of them.")
    if result.annotations:
        say(f"Passed over the images' own masks: {counted(result.annotations, 'file')}.")
    if result.overlays:
        say(f"Stacked {counted(len(result.overlays), 'overlay')} for viewers, such as {result.overlays[0]}.")
    for finding in result.findings:
        say(f"{finding.severity}: {finding.message}", SEVERITY_STYLES.get(finding.severity, ""))
    for note in result.notes:
        say(note, "yellow")
    say(f"The masks and predictions.csv are in {result.folder}")
