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
    validating = all(clean_exposure(one.part, one.rows) == VALIDATION for one in evaluations)
    kept, left_out = _common(evaluations, [UNSEEN, VALIDATION] if validating else [UNSEEN])
    groups = _joint_groups(evaluations)
    tables = [one.rows[one.rows["sample_id"].isin(kept)] for one in evaluations]
    undefined = {one for rows in tables for one in rows["sample_id"][_is_missed(rows)]}
    tables = [_aligned(rows, groups, undefined) for rows in tables]
    own = [terms(rows) for rows in tables]
    sums = [group_sums(_over_folds(one, rows), rows["split_group"]) for one, rows in zip(own, tables, strict=True)]
    entrants = tuple(
        Entrant(
            name,
            one.folder,
            settings,
            one.subject.parameters,
            score(tables[at], own[at], VALIDATION if validating else UNSEEN),
            _differences(sums[0], sums[at], list(own[at].numerators)) if at else {},
        )
        for at, (one, name, settings) in enumerate(
            zip(evaluations, _names(evaluations), _differing(evaluations), strict=True)
        )
    )
    count = len(sums[0][0])
    notes = {
        "These samples picked the checkpoints, so every figure is optimistic.": validating,
        f"HD95 leaves out {counted(len(undefined), 'frame')} that at least one of them missed.": bool(undefined),
        TOO_FEW: 1 < count < FEW_GROUPS,
    }
    inherited = [note for one in evaluations for note in one.notes if note != TOO_FEW]
    own_notes = [note for note, holds in notes.items() if holds]
    return Comparison(entrants, len(kept), count, left_out, tuple(dict.fromkeys(own_notes + inherited)))


def _common(evaluations: Sequence[Evaluation], clean: list[str]) -> tuple[set[str], dict[str, int]]:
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
    if not (kept := shared - changed - seen):
        raise BusdataError(
            f"No sample is left to compare on ({counts(left_out)}). "
            "Choose one part or dataset for all with --split or --dataset."
        )
    return kept, left_out


def _joint_groups(evaluations: Sequence[Evaluation]) -> "pd.Series[int]":
    """By sample id. What any evaluation groups stays together."""
    ids = pd.concat([one.rows["sample_id"] for one in evaluations])
    firsts = pd.concat([one.rows.groupby("split_group")["sample_id"].transform("first") for one in evaluations])
    index = pd.Index(ids.unique())
    a, b = (index.get_indexer(pd.Index(one)) for one in (ids, firsts))
    return pd.Series(components(len(index), a, b), index, dtype=int)


def _is_missed(rows: pd.DataFrame) -> "pd.Series[bool]":
    return (rows["lesions"] > 0) & rows[DISTANCES].isna().all(axis=1)


def _aligned(rows: pd.DataFrame, groups: "pd.Series[int]", undefined: set[str]) -> pd.DataFrame:
    """HD95 is of the same frames for all, or a model would gain by missing the hard ones."""
    distances = {name: rows[name].mask(rows["sample_id"].isin(undefined)) for name in DISTANCES}
    return rows.assign(split_group=rows["sample_id"].map(groups), **distances)


def _over_folds(own: Terms, rows: pd.DataFrame) -> Terms:
    """A sample that several folds scored weighs as much as it does for a single run."""
    times = rows.groupby("sample_id")["sample_id"].transform("size")
    return Terms(own.numerators.div(times, axis=0), own.denominators.div(times, axis=0))


def _differences(first: Sums, second: Sums, metrics: list[Any]) -> dict[str, Difference]:
    values, draws, p = ratios(second) - ratios(first), resampled(second) - resampled(first), p_values(first, second)
    return {
        name: Difference(float(values[at]), *interval(draws[:, at], first[1][:, at] * second[1][:, at]), float(p[at]))
        for at, name in enumerate(metrics)
        if np.isfinite(values[at])
    }


def _names(evaluations: Sequence[Evaluation]) -> list[str]:
    """The shortest that tell them apart."""
    options = (
        [one.subject.name for one in evaluations],
        [f"{Path(one.subject.path).parent.name}/{one.subject.name}" for one in evaluations],
        [str(one.folder) for one in evaluations],
    )
    return next((names for names in options if len(set(names)) == len(names)), options[0])


def _differing(evaluations: Sequence[Evaluation]) -> list[dict[str, Any]]:
    """Between different models, only the settings that both have."""
    every = [one.subject.settings for one in evaluations]
    names = dict.fromkeys(name for settings in every for name in settings)
    differing = [name for name in names if len({repr(own[name]) for own in every if name in own}) > 1]
    return [{name: settings.get(name) for name in differing} for settings in every]
