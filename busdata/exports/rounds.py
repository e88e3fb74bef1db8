"""Which cases train and which validate in each round of training."""

from typing import NamedTuple

import pandas as pd


class Round(NamedTuple):
    train: pd.DataFrame
    val: pd.DataFrame


def is_folded(cases: pd.DataFrame) -> bool:
    return bool(cases["fold"].notna().any())


def rounds(cases: pd.DataFrame) -> list[Round]:
    """One for each fold number, or one in all. A training case without a fold trains in every round."""
    train = cases[cases["part"] == "train"]
    if not is_folded(cases):
        return [Round(train, cases[cases["part"] == "val"])]
    validating = (train["fold"].isin([fold]) for fold in range(train["fold"].max() + 1))
    return [Round(train[~chosen], train[chosen]) for chosen in validating]


def part_names(cases: pd.DataFrame) -> "pd.Series[str]":
    """Each case's part, a fold being one: `train`, `val`, `test`, `fold0` and so on."""
    return cases["part"].where(cases["fold"].isna(), "fold" + cases["fold"].astype(str))
