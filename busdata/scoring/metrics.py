"""Each metric as a ratio of two sums over samples, so that means and pooled figures are resampled alike."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

COUNTS = ["true_positives", "false_positives", "false_negatives", "true_negatives"]
MEANS = ("dice", "dice_all", "dice_volume", "iou", "hd95_mm", "hd95_px")  # the others pool pixels, lesions or frames


@dataclass(frozen=True)
class Terms:
    """A column for each metric. A sample that does not count towards one has 0 in both tables."""

    numerators: pd.DataFrame
    denominators: pd.DataFrame

    def of(self, index: pd.Index) -> "Terms":
        return Terms(self.numerators.loc[index], self.denominators.loc[index])

    def summed(self, by: "pd.Series[int] | pd.Series[str]") -> "Terms":
        """In the order in which the keys first appear."""
        return Terms(self.numerators.groupby(by, sort=False).sum(), self.denominators.groupby(by, sort=False).sum())


def with_shares(rows: pd.DataFrame) -> pd.DataFrame:
    """Add each sample's `dice` and `iou`, which are null where it has no lesion."""
    hit, wrong = rows["true_positives"], rows["false_positives"] + rows["false_negatives"]
    lesion = rows["lesions"] > 0
    return rows.assign(dice=(2 * hit / (2 * hit + wrong)).where(lesion), iou=(hit / (hit + wrong)).where(lesion))


def terms(rows: pd.DataFrame) -> Terms:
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
    return Terms(*(pd.DataFrame({name: two[side] for name, two in ratios.items()}).astype(float) for side in (0, 1)))


def _mean(values: "pd.Series[float]") -> tuple["pd.Series[float]", "pd.Series[bool]"]:
    return values.fillna(0), values.notna()


def _volume_dice(rows: pd.DataFrame) -> "pd.Series[float]":
    """Over all scored frames of a volume or video. It stands at the first with a lesion, whose label is the whole's."""
    sums = rows.groupby(["series", "fold"], dropna=False)[COUNTS[:3]].transform("sum").astype(float)
    marked = rows[(rows["lesions"] > 0) & rows["series"].notna()]
    first = np.isin(rows.index, marked.drop_duplicates(["series", "fold"]).index)
    return (2 * sums["true_positives"] / (sums.sum(axis=1) + sums["true_positives"])).where(first)
