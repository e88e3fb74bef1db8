"""The whole flow on phantoms, offline."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from busdata.api.demo import Curated, curate_phantoms
from busdata.arguments import StrPath
from busdata_trainers.api.evaluate import evaluate
from busdata_trainers.api.train import train
from busdata_trainers.extra import MissingExtra
from busdata_trainers.outcome import Training
from busdata_trainers.scoring.evaluation import Evaluation

MODELS = {"ratnet": {"steps_per_epoch": 30}, "text-guided": {}}  # each with enough steps to begin finding lesions


@dataclass(frozen=True)
class Demo(Curated):
    trainings: dict[str, Training]  # by model; none without the train extra
    evaluation: Evaluation | None  # of the last of them


def demo(out: StrPath = "demo", *, manifests: StrPath | None = None) -> Demo:
    """Draw phantoms in `out`, then audit, split, check, compute a prior, and train and score the `smoke` presets.

    The workspace is `out/manifests` by default, so that phantoms never mix with real data.
    """
    curated, runs = curate_phantoms(out, manifests), Path(out) / "runs"
    trainings = {}
    try:
        for model, settings in MODELS.items():
            shutil.rmtree(runs / model, ignore_errors=True)
            trainings[model] = train(
                model, split="demo", manifests=curated.workspace, preset="smoke", settings=settings, out=runs / model
            )
    except MissingExtra:
        return Demo(**vars(curated), trainings=trainings, evaluation=None)
    evaluation = evaluate(runs / model, manifests=curated.workspace)
    return Demo(**vars(curated), trainings=trainings, evaluation=evaluation)
