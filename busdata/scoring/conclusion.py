"""From marks to an evaluation on disk."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from busdata.scoring.evaluation import CHOSEN, SCORED, Evaluation, Subject, clean_exposure
from busdata.scoring.marking import Mark
from busdata.scoring.metrics import with_shares
from busdata.scoring.pictures import draw_cases
from busdata.scoring.plan import Plan
from busdata.scoring.summary import UNSEEN, summarise
from busdata.store.cache import preview_key
from busdata.store.digests import value_digest
from busdata.store.schemas import Schema
from busdata.store.tables import Table, tally
from busdata.workspace import Workspace, retry_on_damaged_cache

FEW_GROUPS = 20  # with fewer, a resampled interval is known to be too narrow
TOO_FEW = f"With fewer than {FEW_GROUPS} split groups, the intervals are too narrow."
LONGEST_NAME = 80
EVALUATIONS = "evaluations"


def folder_name(plan: Plan, *before: str) -> str:
    """Readable where it can be, and different for each choice."""
    choice = plan.choice
    words = [word for word in (*before, choice.title, choice.round, plan.part, *choice.datasets) if word]
    plain = "-".join(re.sub(r"[^\w-]+", "_", Path(word).name) for word in words).encode()[:LONGEST_NAME]
    name = plain.decode(errors="ignore")
    return name if name == "-".join(words) else f"{name}-{value_digest(words)[:6]}"


def folder_in_workspace(plan: Plan, subject: Subject) -> Path:
    return plan.choice.store.root / EVALUATIONS / folder_name(plan, subject.path)


def samples_digest(plan: Plan) -> str:
    chosen = Table.of(Schema("chosen", SCORED.order, CHOSEN), plan.rows[list(CHOSEN)])
    return value_digest([chosen.digest, plan.left_out, plan.notes])


def conclude(plan: Plan, marks: Sequence[Mark], subject: Subject, inputs: dict[str, str], folder: Path) -> Evaluation:
    measured = pd.DataFrame(marks).set_index("row").loc[plan.rows.index]
    rows = with_shares(plan.rows.join(measured.astype({"hd95_mm": float, "hd95_px": float})))
    table, clean = Table.of(SCORED, rows[list(SCORED.columns)]).rows, clean_exposure(plan.part, rows)
    scores, seen = summarise(table), rows[rows["seen"] != UNSEEN].drop_duplicates(["sample_id", "seen"])
    headline = next((one for one in scores if one.seen == clean), None)
    few = headline is not None and 1 < headline.groups < FEW_GROUPS
    evaluation = Evaluation(
        folder,
        subject,
        plan.choice.title or None,
        plan.part,
        headline,
        scores,
        routes={str(name): tally(own["route"]) for name, own in seen.groupby("seen")},
        left_out=plan.left_out,
        notes=plan.notes + (TOO_FEW,) * few,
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
