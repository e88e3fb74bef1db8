"""The figures of a table of scored samples: for each kind of exposure, and within it by dataset, label and fold.

Each metric is a ratio of two sums over samples, so that means and pooled figures are resampled alike.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from busdata.scoring.resampling import Sums, interval, ratios, resampled

COUNTS = ["true_positives", "false_positives", "false_negatives", "true_negatives"]
MEANS = ("dice", "dice_all", "dice_volume", "iou", "hd95_mm", "hd95_px")  # the others pool pixels, lesions or frames
UNSEEN, VALIDATION, TRAINING = EXPOSURES = ("unseen", "validation", "training")
ANY = "any"  # all exposures together, which is what an unchecked split reports
UNLABELLED = "unlabelled"


@dataclass(frozen=True)
class Terms:
    """A column for each metric. A sample that does not count towards one has 0 in both tables."""

    numerators: pd.DataFrame
    denominators: pd.DataFrame

    def of(self, index: pd.Index) -> "Terms":
        return Terms(self.numerators.loc[index], self.denominators.loc[index])

    def summed(self, by: "pd.Series[int] | pd.Series[str]") -> "Terms":
        """Sum the terms by a key, in the order in which the keys first appear."""
        return Terms(self.numerators.groupby(by, sort=False).sum(), self.denominators.groupby(by, sort=False).sum())


def with_shares(rows: pd.DataFrame) -> pd.DataFrame:
    """Add each sample's `dice` and `iou`, which are null where it has no lesion."""
    hit, wrong = rows["true_positives"], rows["false_positives"] + rows["false_negatives"]
    lesion = rows["lesions"] > 0
    return rows.assign(dice=(2 * hit / (2 * hit + wrong)).where(lesion), iou=(hit / (hit + wrong)).where(lesion))


def terms(rows: pd.DataFrame) -> Terms:
    """Work out each sample's share of the numerator and the denominator of every metric."""
    hit, extra, lost, rest = (rows[name].astype(float) for name in COUNTS)
    empty = hit + lost == 0
    ratios = {
        "dice": _mean(rows["dice"]),
        "dice_all": _mean(rows["dice"].mask(empty, (extra == 0).astype(float))),
        "dice_volume": _mean(_volume_dice(rows)),
        "dice_pooled": (2 * hit, 2 * hit + extra + lost),
        "dice_pooled_lesions": (2 * hit, (2 * hit + extra + lost).mask(empty, 0)),
        "iou": _mean(rows["iou"]),
        "iou_pooled": (hit, hit + extra + lost),
        "hd95_mm": _mean(rows["hd95_mm"]),
        "hd95_px": _mean(rows["hd95_px"]),
        "accuracy": (hit + rest, hit + extra + lost + rest),
        "sensitivity": (hit, hit + lost),
        "specificity": (rest, rest + extra),
        "detection": (rows["lesions_found"], rows["lesions"]),
        "false_alarms": (empty & (extra > 0), empty),
    }
    numerators = pd.DataFrame({name: above for name, (above, _) in ratios.items()})
    denominators = pd.DataFrame({name: below for name, (_, below) in ratios.items()})
    return Terms(numerators.astype(float), denominators.astype(float))


def _mean(values: "pd.Series[float]") -> tuple["pd.Series[float]", "pd.Series[bool]"]:
    return values.fillna(0), values.notna()


def _volume_dice(rows: pd.DataFrame) -> "pd.Series[float]":
    """Find Dice over all scored frames of a volume or video.

    It stands at the first frame with a lesion, whose label is the whole's.
    """
    sums = rows.groupby(["series", "fold"], dropna=False)[COUNTS[:3]].transform("sum").astype(float)
    marked = rows[(rows["lesions"] > 0) & rows["series"].notna()]
    first = np.isin(rows.index, marked.drop_duplicates(["series", "fold"]).index)
    return (2 * sums["true_positives"] / (sums.sum(axis=1) + sums["true_positives"])).where(first)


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
    """Score each kind of exposure, whole and by label, dataset and fold; and all together if they are mixed."""
    rows = rows.assign(label=rows["label"].fillna(UNLABELLED))
    exposures = [seen for seen in EXPOSURES if (rows["seen"] == seen).any()]
    scores: list[Scores] = []
    for seen in exposures:
        scores += _broken_down(seen, rows[rows["seen"] == seen])
    if len(exposures) > 1:
        scores += _broken_down(ANY, rows)
    return tuple(scores)


def score(
    rows: pd.DataFrame,
    own: Terms,
    seen: str,
    dataset: str | None = None,
    label: str | None = None,
    fold: int | None = None,
) -> Scores:
    """Work out the figures of some rows, whose terms are `own`."""
    sums = group_sums(own, rows["split_group"])
    values, draws = ratios(sums), resampled(sums)
    figures = {}
    numerators, counts = own.numerators.to_numpy(), own.denominators.to_numpy() > 0
    for at, name in enumerate(own.numerators):
        counted = numerators[counts[:, at], at]
        if len(counted):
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
