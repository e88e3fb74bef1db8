"""Read the parts of a split that anybody may have written, and refuse one that cannot be checked."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from busdata.errors import BusdataError
from busdata.splits.split import PARTS


def read_parts(samples: pd.DataFrame, split: pd.DataFrame) -> dict[str, NDArray[np.intp]]:
    """The positions in `samples` of each part's members, each fold being a part. A sample may be in several.

    Beside folds, the training rows without one train in every fold, and form the part `train`.
    """
    position = pd.Index(samples["sample_id"]).get_indexer(pd.Index(split["sample_id"]))
    _refuse(split, position < 0, "names a sample that is not in the workspace", "Ingest its dataset or fix the name.")
    _refuse(split, split.duplicated(["sample_id", "part", "fold"]), "repeats a sample", "Give each sample one row.")
    known = split["part"].isin([*PARTS, "excluded"])
    _refuse(split, ~known, "has an unknown part", "Use train, val, test or excluded.", show="part")

    placed = (split["part"] != "excluded").to_numpy(bool)
    rows = split[placed]
    position = position[placed]
    unreadable = samples["pixel_hash"].isna().to_numpy()[position]
    _refuse(rows, unreadable, "uses an unreadable image, which cannot be checked", "Repair the file or exclude it.")

    keys = pd.DataFrame({"part": pd.Index(PARTS).get_indexer(pd.Index(rows["part"])), "fold": _folds(rows)})
    by_part = keys.groupby(["part", "fold"], dropna=False)
    names = [part_name(PARTS[part], fold) for part, fold in by_part.size().index]
    if len(names) < 2:
        found = f"only {names[0]}" if names else "none"
        raise BusdataError(f"A leak check needs two parts or folds with samples, and the split has {found}. Add one.")
    part = by_part.ngroup().to_numpy()
    return {name: np.sort(position[part == index]) for index, name in enumerate(names)}


def part_name(part: str, fold: float) -> str:
    return part if pd.isna(fold) else f"fold {fold:.0f}"


def _folds(rows: pd.DataFrame) -> NDArray[np.float64]:
    """Each row's fold, or NaN."""
    given = rows["fold"].notna().to_numpy()
    training = (rows["part"] == "train").to_numpy(bool)
    folds = pd.to_numeric(rows["fold"], errors="coerce").to_numpy(float, na_value=np.nan)
    whole = np.isfinite(folds) & (folds >= 0) & (folds == np.floor(folds))
    _refuse(rows, given & ~whole, "has a fold that is not a whole number", "Number the folds from 0.", show="fold")
    _refuse(rows, given & ~training, "gives a fold outside train", "Under folds, call every validating row train.")
    return folds


def _refuse(
    rows: pd.DataFrame, bad: "pd.Series[bool] | NDArray[np.bool_]", cause: str, fix: str, show: str | None = None
) -> None:
    """Refuse the split if any row is `bad`. The message names the first, with its value in the column `show`."""
    if not bad.any():
        return
    first = rows[bad].iloc[0]
    others = int(bad.sum()) - 1
    value = f"'{first[show]}' for " if show else ""
    more = f" and {others:,} more" if others else ""
    raise BusdataError(f"The split {cause}: {value}{first['sample_id']}{more}. {fix}")
