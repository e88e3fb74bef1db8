"""What the user asks of a split: the shares of its parts, and the rules on which samples may go where."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

import numpy as np

from busdata.arrays import Floats, Integers
from busdata.errors import BusdataError
from busdata.splits.assignment import (
    EXCLUDED,
    TEST,
    TRAIN,
    VAL,
    Assignment,
    Flags,
    place_name,
)

Conflicts = Literal["exclude", "keep"]

DEFAULT_RATIOS = (0.7, 0.15, 0.15)
HOLDOUT_RATIOS = (0.85, 0.15, 0.0)
TOLERANCE = 0.01  # part sizes and label shares should lie within one point of the request
ROUNDING = 0.0011  # lets thirds be written as 33.3/33.3/33.3
HOW = "Write train/val/test or train/test, such as 70/15/15, 0.7/0.15/0.15 or 80/20."


@dataclass(frozen=True)
class Target:
    """A part or a fold, and the share of the samples that it should hold."""

    place: int
    share: float

    @property
    def name(self) -> str:
        return place_name(self.place)


@dataclass(frozen=True)
class Request:
    """The parts to fill, and the seed.

    `ratios` are the shares of train, val and test. Under `folds`, all but the test part is folded.
    """

    ratios: tuple[float, float, float] = DEFAULT_RATIOS
    folds: int | None = None
    seed: int = 0

    @classmethod
    def parse(cls, ratios: str | Sequence[float] | None = None, folds: int | None = None, seed: int = 0) -> Self:
        """Check the user's options, and make a request of them."""
        if folds is not None and folds < 2:
            raise BusdataError(f"Cross-validation needs at least 2 folds, not {folds}. Try --folds 5.")
        if seed < 0:
            raise BusdataError(f"The seed {seed} is negative. Give a whole number from 0 up.")
        if folds is None:
            return cls(DEFAULT_RATIOS if ratios is None else _shares(ratios), None, seed)
        test = 0.0 if ratios is None else _shares(ratios)[2]
        return cls((1 - test, 0.0, test), folds, seed)

    @classmethod
    def beside_holdout(cls, ratios: str | Sequence[float] | None, folds: int | None, seed: int) -> Self:
        """As `parse`, where held-out datasets are the test part, so that the ratios are those of train and val."""
        request = cls.parse(None, folds, seed)
        if ratios is None:
            return request if folds else replace(request, ratios=HOLDOUT_RATIOS)
        train, val, test = _shares(ratios, holdout=True)
        if folds:
            raise BusdataError("With --holdout and --folds, --ratios has nothing left to divide. Omit it.")
        if test or not train:
            raise BusdataError(
                "With --holdout, the held-out datasets are the only test part. Give --ratios as train/val, "
                "such as 85/15, or 100/0 for no val part."
            )
        return replace(request, ratios=(train, val, 0.0))

    @classmethod
    def of_places(cls, places: Integers) -> Self:
        """The request that these places meet, for a split that stores none, such as a fixed one."""
        places = places[places != EXCLUDED]
        val = float(np.mean(places == VAL))
        test = float(np.mean(places == TEST))
        last_fold = int(places.max())
        folds = last_fold + 1 if last_fold >= 0 else None
        return cls((round(1 - val - test, 12), val, test), folds)

    def without_test(self) -> Self:
        train, val, _ = self.ratios
        return replace(self, ratios=(train / (train + val), val / (train + val), 0.0))

    @property
    def targets(self) -> tuple[Target, ...]:
        """The parts and folds to fill, in order."""
        train, val, test = self.ratios
        if self.folds is None:
            targets = [Target(TRAIN, train), Target(VAL, val)]
        else:
            targets = [Target(fold, (train + val) / self.folds) for fold in range(self.folds)]
        return tuple(target for target in [*targets, Target(TEST, test)] if target.share)

    @property
    def places(self) -> Integers:
        return np.array([target.place for target in self.targets])

    @property
    def shares(self) -> Floats:
        return np.array([target.share for target in self.targets])

    def __str__(self) -> str:
        if self.folds is None:
            return "/".join(f"{100 * share:.4g}" for share in self.ratios)
        test = self.ratios[2]
        if test:
            return f"{self.folds} folds and a {100 * test:.4g}% test part"
        return f"{self.folds} folds"


@dataclass(frozen=True)
class Rules:
    """Which samples may go where. The names of datasets are kept sorted, and each once."""

    datasets: tuple[str, ...] = ()  # all, if none
    holdout: tuple[str, ...] = ()
    train_only: tuple[str, ...] = ()
    boxes_train_only: bool = False
    organ: str | None = None  # other organs are kept to training
    dedupe: bool = False
    conflicts: Conflicts = "exclude"  # what becomes of copies whose labels or masks contradict each other

    def __post_init__(self) -> None:
        for name in ("datasets", "holdout", "train_only"):
            object.__setattr__(self, name, tuple(sorted(set(getattr(self, name)))))
        both = set(self.holdout) & set(self.train_only)
        if both:
            raise BusdataError(f"{min(both)} cannot be both --holdout and --train-only. Choose one.")
        if self.conflicts not in get_args(Conflicts):
            raise BusdataError(f"There is no policy '{self.conflicts}' for conflicting labels. Choose exclude or keep.")
        if self.conflicts == "keep" and not self.dedupe:
            raise BusdataError("--conflicts says which copies --dedupe keeps. Add --dedupe, or omit it.")

    def renamed(self, names: dict[str, str]) -> Self:
        """The same rules for a workspace that knows the datasets by other `names`."""

        def here(datasets: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(names.get(dataset, dataset) for dataset in datasets)

        holdout = here(self.holdout)
        train_only = tuple(set(here(self.train_only)) - set(holdout))
        return replace(self, datasets=here(self.datasets), holdout=holdout, train_only=train_only)


def training_only(assignment: Assignment, rules: Rules) -> dict[str, Flags]:
    """The samples that may only train, by cause. An unknown organ is not another organ."""
    found = {}
    if rules.train_only:
        found["its dataset is for training only"] = assignment.having("dataset", *rules.train_only)
    if rules.organ:
        known = assignment.samples["organ"].notna().to_numpy()
        found[f"its organ is not {rules.organ}"] = known & ~assignment.having("organ", rules.organ)
    if rules.boxes_train_only:
        found["it has boxes and no mask"] = assignment.having("supervision", "box")
    return found


def _shares(ratios: str | Sequence[float], holdout: bool = False) -> tuple[float, float, float]:
    """The shares of train, val and test. Two numbers are train/test, or train/val beside a `holdout`."""
    fields = ratios.split("/") if isinstance(ratios, str) else ratios

    def refusal(cause: str) -> BusdataError:
        return BusdataError(f"The ratios '{'/'.join(map(str, fields))}' {cause}. {HOW}")

    try:
        numbers = [float(field) for field in fields]
    except (TypeError, ValueError):
        raise refusal("are not numbers separated by slashes") from None
    if not all(math.isfinite(number) and number >= 0 for number in numbers):
        raise refusal("hold a value that is negative or not a finite number")
    if len(numbers) > 3:
        raise refusal(f"name {len(numbers)} parts, and a split has at most 3")
    filled = sum(number > 0 for number in numbers)
    if filled < (1 if holdout else 2):
        raise refusal("fill fewer than two parts")
    total = sum(numbers)
    if not any(math.isclose(total, whole, rel_tol=ROUNDING) for whole in (1, 100)):
        raise refusal(f"add up to {total:g}, not to 100 or 1")
    while len(numbers) < 3:
        numbers.insert(2 if holdout else 1, 0.0)
    # Rounded so that percentages and fractions make equal requests, and so equal splits.
    train, val, test = (round(number / total, 12) for number in numbers)
    return train, val, test
