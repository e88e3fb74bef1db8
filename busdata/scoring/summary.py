"""The figures of a table of scored samples: for each kind of exposure, and within it by dataset, label and fold."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from busdata.scoring.metrics import MEANS, Terms, terms
from busdata.scoring.resampling import Sums, interval, ratios, resampled

UNSEEN, VALIDATION, TRAINING = EXPOSURES = ("unseen", "validation", "training")
ANY = "any"  # all exposures together, which is what an unchecked split reports
UNLABELLED = "unlabelled"


@dataclass(frozen=True)
class Figure:
    value: float
    low: float | None  # the 95% interval; None with a single split group
    high: float | None
    sd: float | None  # among the frames or volumes of a mean


@dataclass(frozen=True)
class Scores:
    """`dataset`, `label` and `fold` are None where it covers all of them."""

    seen: str
    dataset: str | None
    label: str | None
    fold: int | None
    samples: int
    groups: int
    with_lesion: int
    volumes: int  # and videos, with a lesion
    missed: int  # frames with a lesion and an empty prediction, in each fold that scores them
    metrics: dict[str, Figure]  # without those for which no sample counts


def summarise(rows: pd.DataFrame) -> tuple[Scores, ...]:
    rows = rows.assign(label=rows["label"].fillna(UNLABELLED))
    strata = {seen: own for seen in EXPOSURES if len(own := rows[rows["seen"] == seen])}
    strata |= {ANY: rows} if len(strata) > 1 else {}
    return tuple(scores for seen, own in strata.items() for scores in _broken_down(seen, own))


def score(
    rows: pd.DataFrame,
    own: Terms,
    seen: str,
    dataset: str | None = None,
    label: str | None = None,
    fold: int | None = None,
) -> Scores:
    """`own` are the terms of `rows`."""
    sums = group_sums(own, rows["split_group"])
    values, draws, figures = ratios(sums), resampled(sums), {}
    numerators, counts = own.numerators.to_numpy(), own.denominators.to_numpy() > 0
    for at, name in enumerate(own.numerators):
        if len(counted := numerators[counts[:, at], at]):
            spread = float(counted.std(ddof=1)) if name in MEANS and len(counted) > 1 else None
            low, high = interval(draws[:, at], sums[1][:, at])
            figures[str(name)] = Figure(float(values[at]), low, high, spread)
    marked = rows[rows["lesions"] > 0]
    return Scores(
        seen,
        dataset,
        label,
        fold,
        samples=rows["sample_id"].nunique(),
        groups=len(sums[0]),
        with_lesion=marked["sample_id"].nunique(),
        volumes=marked["series"].nunique(),
        missed=int((marked["true_positives"] + marked["false_positives"] == 0).sum()),
        metrics=figures,
    )


def group_sums(own: Terms, groups: "pd.Series[int]") -> Sums:
    summed = own.summed(groups)
    return summed.numerators.to_numpy(), summed.denominators.to_numpy()


def _broken_down(seen: str, rows: pd.DataFrame) -> Iterator[Scores]:
    whole = terms(rows)
    yield score(rows, whole, seen)
    for names in (["label"], ["dataset"], ["dataset", "label"], ["fold"]):
        for values, own in rows.groupby(names):
            keys = dict(zip(names, values, strict=True))
            fold = int(str(keys.pop("fold"))) if "fold" in keys else None
            yield score(own, whole.of(own.index), seen, **{name: str(key) for name, key in keys.items()}, fold=fold)
