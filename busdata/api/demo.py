"""The whole flow on phantoms, offline."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from busdata_trainers.extra import MissingExtra
from busdata_trainers.outcome import Training

from busdata.api.audit import audit
from busdata.api.evaluate import evaluate
from busdata.api.ingest import ingest
from busdata.api.leaks import leaks
from busdata.api.prior import Priors, prior
from busdata.api.split import split
from busdata.api.train import train
from busdata.arguments import StrPath
from busdata.auditing import Audit
from busdata.errors import BusdataError
from busdata.phantoms.demo import draw_demo
from busdata.scoring.evaluation import Evaluation
from busdata.splits.stored import SplitSummary
from busdata.splits.verdict import Verdict
from busdata.store.atomic import unwritable

SIGN = ".busdata-demo"  # marks a folder that the demo may draw in again
SEED = 0
OFFICIAL_ROUND = "bus-bra/5-fold/0"
MODELS = {"ratnet": {"steps_per_epoch": 30}, "text-guided": {}}  # each with enough steps to begin finding lesions


@dataclass(frozen=True)
class Demo:
    workspace: Path
    planted_pairs: int
    found_pairs: int  # of those planted
    audit: Audit
    split: SplitSummary
    leaks: Verdict
    official: Verdict  # of a publishers' scheme whose inner flags cross patients
    prior: Priors
    trainings: dict[str, Training]  # by model; none without the train extra
    evaluation: Evaluation | None  # of the last of them


def demo(out: StrPath = "demo", *, manifests: StrPath | None = None) -> Demo:
    """Draw phantoms with planted duplicates and faults, and run every stage on them, training at the `smoke` size.

    Args:
        out: Where to draw them: an empty folder, or an earlier demo's.
        manifests: The workspace; by default `out/manifests`, so that phantoms never mix with real data.
    """
    folder = Path(out)
    workspace = folder / "manifests" if manifests is None else Path(manifests)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()) and not (folder / SIGN).exists():
            raise BusdataError(f"{folder} already holds other files. Give the demo an empty folder with --out.")
        (folder / SIGN).touch()
        drawn = draw_demo(folder / "data", SEED)
    except OSError as error:
        raise unwritable(folder, error) from error
    for name, path in drawn.datasets.items():
        ingest(path, manifests=workspace, name=name)
    audited = audit(manifests=workspace)
    group = audited.groups.set_index("sample_id")["duplicate_group"]
    found = sum(bool(group[pair.a] == group[pair.b]) for pair in drawn.pairs)
    made = split("demo", manifests=workspace, force=True)
    verdict, priors = leaks("demo", manifests=workspace), prior("demo", manifests=workspace)
    official = leaks("official", manifests=workspace, round=OFFICIAL_ROUND)
    trainings, evaluation = _train(folder / "runs", workspace)
    return Demo(workspace, len(drawn.pairs), found, audited, made, verdict, official, priors, trainings, evaluation)


def _train(runs: Path, workspace: Path) -> tuple[dict[str, Training], Evaluation | None]:
    trainings = {}
    try:
        for model, settings in MODELS.items():
            shutil.rmtree(runs / model, ignore_errors=True)
            trainings[model] = train(
                model, split="demo", manifests=workspace, preset="smoke", settings=settings, out=runs / model
            )
    except MissingExtra:
        return trainings, None
    return trainings, evaluate(runs / model, manifests=workspace)
