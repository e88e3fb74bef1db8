"""Which cases train and which validate in each round of training."""

import pandas as pd

from busdata.splits.split import Split


def is_folded(cases: pd.DataFrame) -> bool:
    return bool(cases["fold"].notna().any())


def rounds(cases: pd.DataFrame) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
    """The training and the validating cases, for each fold number or once in all."""
    split = Split("", cases)
    if not split.folds:
        parts = split.parts()
        return [(parts["train"], parts["val"])]
    return [(split.parts(fold)["train"], split.fold_rows(fold)) for fold in range(max(split.folds) + 1)]


def part_names(cases: pd.DataFrame) -> "pd.Series[str]":
    """Each case's part, a fold being one: `train`, `val`, `test`, `fold0` and so on."""
    return cases["part"].where(cases["fold"].isna(), "fold" + cases["fold"].astype(str))
