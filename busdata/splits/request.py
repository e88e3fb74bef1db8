"""What the user asks of a split."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from busdata.errors import BusdataError

DEFAULT_RATIOS = (0.7, 0.15, 0.15)
TOLERANCE = 0.01  # part sizes and label shares should lie within one point of the request
ROUNDING = 0.0011  # lets thirds be written as 33.3/33.3/33.3
HOW = "Write train/val/test or train/test, such as 70/15/15, 0.7/0.15/0.15 or 80/20."


@dataclass(frozen=True)
class Target:
    """A part or a fold, and the share of the usable samples that it should hold."""

    part: str
    fold: int | None
    share: float

    @property
    def name(self) -> str:
        return self.part if self.fold is None else f"fold {self.fold}"


@dataclass(frozen=True)
class Request:
    """`ratios` are the shares of train, val and test. Under `folds`, all but the test part is folded."""

    ratios: tuple[float, float, float] = DEFAULT_RATIOS
    folds: int | None = None
    seed: int = 0

    @classmethod
    def parse(cls, ratios: str | Sequence[float] | None = None, folds: int | None = None, seed: int = 0) -> Self:
        if folds is not None and folds < 2:
            raise BusdataError(f"Cross-validation needs at least 2 folds, not {folds}. Try --folds 5.")
        if seed < 0:
            raise BusdataError(f"The seed {seed} is negative. Give a whole number from 0 up.")
        if folds is None:
            return cls(DEFAULT_RATIOS if ratios is None else _shares(ratios), None, seed)
        test = 0.0 if ratios is None else _shares(ratios)[2]
        return cls((1 - test, 0.0, test), folds, seed)

    @property
    def targets(self) -> tuple[Target, ...]:
        """The parts and folds to fill, in order."""
        train, val, test = self.ratios
        if self.folds is None:
            targets = [Target("train", None, train), Target("val", None, val)]
        else:
            targets = [Target("train", fold, (train + val) / self.folds) for fold in range(self.folds)]
        return tuple(target for target in [*targets, Target("test", None, test)] if target.share)

    def __str__(self) -> str:
        if self.folds is None:
            return "/".join(f"{100 * share:.4g}" for share in self.ratios)
        test = self.ratios[2]
        return f"{self.folds} folds" + (f" and a {100 * test:.4g}% test part" if test else "")


def _shares(ratios: str | Sequence[float]) -> tuple[float, float, float]:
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
    if sum(number > 0 for number in numbers) < 2:
        raise refusal("fill fewer than two parts")
    total = sum(numbers)
    if not any(math.isclose(total, whole, rel_tol=ROUNDING) for whole in (1, 100)):
        raise refusal(f"add up to {total:g}, not to 100 or 1")
    if len(numbers) == 2:
        numbers.insert(1, 0.0)
    # Rounded so that percentages and fractions make equal requests, and so equal splits.
    train, val, test = (round(number / total, 12) for number in numbers)
    return train, val, test
