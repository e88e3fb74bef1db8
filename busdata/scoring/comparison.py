"""Evaluations side by side, on the samples that all of them scored and none had seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from busdata.errors import BusdataError
from busdata.graph import components
from busdata.scoring.evaluation import Evaluation, clean_exposure
from busdata.scoring.metrics import UNSEEN, VALIDATION, Scores, Terms, group_sums, score, terms
from busdata.scoring.resampling import FEW_GROUPS, TOO_FEW, Sums, interval, p_values, ratios, resampled
from busdata.wording import counted, counts

IDENTITY = ["sample_id", "pixel_hash", "mask_hash", "spacing_row_mm", "spacing_col_mm"]
DISTANCES = ["hd95_mm", "hd95_px"]


@dataclass(frozen=True)
class Difference:
    """This one's figure less the first's."""

    value: float
    low: float | None
    high: float | None
    p: float


@dataclass(frozen=True)
class Entrant:
    name: str
    evaluation: Path
    settings: dict[str, Any]  # those in which any two runs differ; None where this one has no such setting
    parameters: int | None
    scores: Scores
    against_first: dict[str, Difference]  # by metric; empty for the first


@dataclass(frozen=True)
class Comparison:
    entrants: tuple[Entrant, ...]
    samples: int
    groups: int
    left_out: dict[str, int]  # samples, by cause
    notes: tuple[str, ...]


def side_by_side(evaluations: Sequence[Evaluation]) -> Comparison:
    """Score each evaluation on the samples that all have in common, and test it against the first."""
    validating = all(clean_exposure(one.part, one.rows) == VALIDATION for one in evaluations)
    kept, left_out = _common(evaluations, [UNSEEN, VALIDATION] if validating else [UNSEEN])
    groups = _joint_groups(evaluations)
    tables = [one.rows[one.rows["sample_id"].isin(kept)] for one in evaluations]
    missed: set[str] = set()
    for rows in tables:
        missed.update(rows["sample_id"][_is_missed(rows)])

    entrants = []
    sums: list[Sums] = []
    for one, rows, name, settings in zip(
        evaluations, tables, _names(evaluations), _differing(evaluations), strict=True
    ):
        rows = _aligned(rows, groups, missed)
        own = terms(rows)
        sums.append(group_sums(_over_folds(own, rows), rows["split_group"]))
        scores = score(rows, own, VALIDATION if validating else UNSEEN)
        differences = _differences(sums[0], sums[-1], list(own.numerators)) if len(sums) > 1 else {}
        entrants.append(Entrant(name, one.folder, settings, one.subject.parameters, scores, differences))

    group_count = len(sums[0][0])
    notes = []
    if validating:
        notes.append("These samples picked the checkpoints, so every figure is optimistic.")
    if missed:
        notes.append(f"HD95 leaves out {counted(len(missed), 'frame')} that at least one of them missed.")
    if 1 < group_count < FEW_GROUPS:
        notes.append(TOO_FEW)
    for one in evaluations:
        notes += [note for note in one.notes if note != TOO_FEW]
    return Comparison(tuple(entrants), len(kept), group_count, left_out, tuple(dict.fromkeys(notes)))


def _common(evaluations: Sequence[Evaluation], clean: list[str]) -> tuple[set[str], dict[str, int]]:
    """Find the samples that all scored alike and none had seen, and count the others by cause."""
    rows = pd.concat([one.rows for one in evaluations], ignore_index=True)
    shared = set.intersection(*(set(one.rows["sample_id"]) for one in evaluations))
    versions = rows.drop_duplicates(IDENTITY)["sample_id"]
    changed = shared & set(versions[versions.duplicated()])
    seen = (shared - changed) & set(rows["sample_id"][~rows["seen"].isin(clean)])
    causes = {
        "not scored by all": rows["sample_id"].nunique() - len(shared),
        "with different pixels, masks or spacing": len(changed),
        "seen by at least one": len(seen),
    }
    left_out = {cause: count for cause, count in causes.items() if count}
    kept = shared - changed - seen
    if not kept:
        raise BusdataError(
            f"No sample is left to compare on ({counts(left_out)}). "
            "Choose one part or dataset for all with --split or --dataset."
        )
    return kept, left_out


def _joint_groups(evaluations: Sequence[Evaluation]) -> "pd.Series[int]":
    """Number the groups by sample id, so that what any evaluation groups stays together."""
    ids = pd.concat([one.rows["sample_id"] for one in evaluations])
    firsts = pd.concat([one.rows.groupby("split_group")["sample_id"].transform("first") for one in evaluations])
    index = pd.Index(ids.unique())
    a, b = (index.get_indexer(pd.Index(one)) for one in (ids, firsts))
    return pd.Series(components(len(index), a, b), index, dtype=int)


def _is_missed(rows: pd.DataFrame) -> "pd.Series[bool]":
    return (rows["lesions"] > 0) & rows[DISTANCES].isna().all(axis=1)


def _aligned(rows: pd.DataFrame, groups: "pd.Series[int]", undefined: set[str]) -> pd.DataFrame:
    """Give the rows the joint groups, and HD95 on the same frames for all, or a model would gain by missing some."""
    distances = {name: rows[name].mask(rows["sample_id"].isin(undefined)) for name in DISTANCES}
    return rows.assign(split_group=rows["sample_id"].map(groups), **distances)


def _over_folds(own: Terms, rows: pd.DataFrame) -> Terms:
    """Weigh a sample that several folds scored as much as it weighs for a single run."""
    times = rows.groupby("sample_id")["sample_id"].transform("size")
    return Terms(own.numerators.div(times, axis=0), own.denominators.div(times, axis=0))


def _differences(first: Sums, second: Sums, metrics: list[Any]) -> dict[str, Difference]:
    values = ratios(second) - ratios(first)
    draws = resampled(second) - resampled(first)
    p = p_values(first, second)
    differences = {}
    for at, name in enumerate(metrics):
        if np.isfinite(values[at]):
            low, high = interval(draws[:, at], first[1][:, at] * second[1][:, at])
            differences[name] = Difference(float(values[at]), low, high, float(p[at]))
    return differences


def _names(evaluations: Sequence[Evaluation]) -> list[str]:
    """Choose the shortest names that tell the evaluations apart."""
    options = (
        [one.subject.name for one in evaluations],
        [f"{Path(one.subject.path).parent.name}/{one.subject.name}" for one in evaluations],
        [str(one.folder) for one in evaluations],
    )
    return next((names for names in options if len(set(names)) == len(names)), options[0])


def _differing(evaluations: Sequence[Evaluation]) -> list[dict[str, Any]]:
    """Find the settings in which the runs differ; between different models, only those that both have."""
    every = [one.subject.settings for one in evaluations]
    names = dict.fromkeys(name for settings in every for name in settings)
    differing = [name for name in names if len({repr(own[name]) for own in every if name in own}) > 1]
    return [{name: settings.get(name) for name in differing} for settings in every]
