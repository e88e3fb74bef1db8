"""Scoring runs or a folder of masks: all that needs no model, from the choice of samples to the stored result."""

import hashlib
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

import busdata
from busdata.errors import BusdataError
from busdata.scoring.evaluation import (
    CHOSEN,
    SCORED,
    Evaluation,
    Predictor,
    clean_exposure,
    is_writable,
    require_writable,
)
from busdata.scoring.metrics import UNSEEN, summarise, with_shares
from busdata.scoring.overlap import Mark
from busdata.scoring.pictures import draw_cases
from busdata.scoring.plan import Plan, plan_predictions, plan_runs
from busdata.scoring.predictions.masks import Predictions
from busdata.scoring.resampling import FEW_GROUPS, TOO_FEW
from busdata.scoring.run import OF_THE_MACHINE, Run, require_checkpoint
from busdata.scoring.selection import Choice
from busdata.sources.tree import Tree
from busdata.store.cache import preview_key
from busdata.store.digests import value_digest
from busdata.store.schemas import Schema
from busdata.store.tables import Table, tally
from busdata.workspace import Workspace, retry_on_damaged_cache

LONGEST_NAME = 80
EVALUATIONS = "evaluations"


@dataclass(frozen=True)
class Task:
    """A run to be scored.

    With `reuse`, a stored evaluation of the same checkpoints on the same samples stands, and a new one of a read-only
    run goes into the workspace.
    """

    folder: Path
    runs: Sequence[Run]
    choice: Choice
    out: Path | None = None
    reuse: bool = False

    @cached_property
    def subject(self) -> Predictor:
        card = self.runs[0].card
        folds = [run.card.fold for run in self.runs if run.card.fold is not None]
        settings: dict[str, Any] = {"model": card.model, "preset": card.preset, "split": card.split, "folds": folds}
        settings["finished"] = all(run.card.result for run in self.runs)
        settings |= {"datasets": sorted(name for name, own in card.counts.items() if own["mask"] + own["box"])}
        settings |= {name: value for name, value in card.effective.items() if name not in OF_THE_MACHINE}
        path = self.folder.resolve()
        name = f"{path.parent.name}/{path.name}" if path.name == f"fold-{card.fold}" else path.name
        return Predictor(name, str(path), settings, card.parameters)

    @cached_property
    def prepared(self) -> Evaluation | tuple[Plan, dict[str, str], Path]:
        """The evaluation that stands, or else a new one's plan, inputs and folder."""
        model = value_digest([busdata.__version__, *(_file_digest(run.best) for run in self.runs)])
        plan = plan_runs(self.runs, self.choice)
        for run in self.runs:
            plan = replace(plan, notes=plan.notes + run.caveats)
        inputs = {"model": model, "samples": samples_digest(plan)}
        usual = self.folder / EVALUATIONS / folder_name(plan)
        spare = folder_in_workspace(plan, self.subject)
        if self.reuse:
            for place in (usual, spare):
                with suppress(BusdataError):
                    stored = Evaluation.read(place)
                    if stored.inputs == inputs:
                        return replace(stored, subject=self.subject)
        target = self.out or (spare if self.reuse and not is_writable(usual) else usual)
        require_writable(target)
        return plan, inputs, target


def evaluate_predictions(folder: Path, choice: Choice, threshold: float | None, out: Path | None) -> Evaluation:
    """Score a folder of anybody's masks."""
    if not choice.split:
        raise BusdataError("Predictions need the split on which their model was trained. Give it with --split.")
    if threshold is not None and not math.isfinite(threshold):
        raise BusdataError(f"--threshold must be a finite number, not {threshold}.")
    if not Tree.exists(folder):
        raise BusdataError(f"{folder} does not exist. Give the folder that holds the predicted masks.")
    tree = Tree.scan(folder)
    plan = plan_predictions(choice)
    subject = Predictor(tree.name, str(tree.root), {}, None)
    target = out or folder_in_workspace(plan, subject)
    require_writable(target)
    predictions = Predictions(tree, plan, threshold)
    marks = predictions.marks()
    plan = replace(plan, notes=(*plan.notes, *predictions.notes()))
    return conclude(plan, marks, subject, {"samples": samples_digest(plan)}, target)


def folder_name(plan: Plan, *before: str) -> str:
    """Name an evaluation's folder: readably where that can be, and differently for each choice."""
    choice = plan.choice
    words = [word for word in (*before, choice.title, choice.round, plan.part, *choice.datasets) if word]
    plain = "-".join(re.sub(r"[^\w-]+", "_", Path(word).name) for word in words).encode()[:LONGEST_NAME]
    name = plain.decode(errors="ignore")
    return name if name == "-".join(words) else f"{name}-{value_digest(words)[:6]}"


def folder_in_workspace(plan: Plan, subject: Predictor) -> Path:
    return plan.choice.store.root / EVALUATIONS / folder_name(plan, subject.path)


def samples_digest(plan: Plan) -> str:
    """Digest all that an evaluation depends on besides the model."""
    chosen = Table.of(Schema("chosen", SCORED.order, CHOSEN), plan.rows[list(CHOSEN)])
    return value_digest([chosen.digest, plan.left_out, plan.notes])


def conclude(plan: Plan, marks: Sequence[Mark], subject: Predictor, inputs: dict[str, str], folder: Path) -> Evaluation:
    """Sum up the measured samples, and write the evaluation into `folder`."""
    measured = pd.DataFrame(marks).set_index("row").loc[plan.rows.index]
    rows = with_shares(plan.rows.join(measured.astype({"hd95_mm": float, "hd95_px": float})))
    table = Table.of(SCORED, rows[list(SCORED.columns)]).rows
    scores = summarise(table)
    clean = clean_exposure(plan.part, rows)
    headline = next((one for one in scores if one.seen == clean), None)
    seen = rows[rows["seen"] != UNSEEN].drop_duplicates(["sample_id", "seen"])
    notes = plan.notes
    if headline is not None and 1 < headline.groups < FEW_GROUPS:
        notes += (TOO_FEW,)
    evaluation = Evaluation(
        folder,
        subject,
        plan.choice.title or None,
        plan.part,
        headline,
        scores,
        routes={str(name): tally(own["route"]) for name, own in seen.groupby("seen")},
        left_out=plan.left_out,
        notes=notes,
        inputs=inputs,
        rows=table,
    )
    _write(evaluation, rows[rows["seen"] == clean] if headline else rows, plan)
    return evaluation


@retry_on_damaged_cache
def _write(evaluation: Evaluation, shown: pd.DataFrame, plan: Plan) -> None:
    with Workspace.open(plan.choice.store.root) as workspace:
        if workspace.cache.get(preview_key(shown["pixel_hash"].iloc[0])) is None:
            workspace.readings()  # fills the cache, which was deleted while the lock was free
        evaluation.write(draw_cases(shown, plan.masks, workspace.cache))


def _file_digest(path: Path) -> str:
    require_checkpoint(path)
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise BusdataError(f"Cannot read {path}: {error.strerror}. Restore it from a backup.") from error
