"""Find the stills and series whose label or mask a copy contradicts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import pandas as pd

from busdata.checks.duplicates import LEAST_DICE
from busdata.duplicates.copies import Copies
from busdata.duplicates.groups import REDUNDANT_KINDS, copy_sets
from busdata.duplicates.redundancy import Unit

# Under this Dice two masks mark other things, and above it one lesion in two ways. No pair of BUSI's copies lies
# between 0.45 and 0.58.
CONTRADICTING_DICE = 0.5
AGREEING_DICE = LEAST_DICE["copy"]


@dataclass(eq=False)
class Annotated(Unit):
    """A still or a whole series, with its labels and its masks' hashes by frame."""

    samples: list[str] = field(default_factory=list)
    labels: dict[int, str] = field(default_factory=dict)
    masks: dict[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Difference:
    """How a unit's annotations differ from those of a copy."""

    other: Annotated
    label: str | None  # the other's, if it is another
    dice: float  # the mean over the frames in which either mask marks a lesion; 1 if there is none

    @property
    def contradicts(self) -> bool:
        return self.label is not None or self.dice < CONTRADICTING_DICE


class Annotations:
    """Compares the annotations of copies. Only those that share most of the smaller one's tissue can differ."""

    def __init__(self, units: Sequence[Annotated], doubtful: set[str], copies: Copies) -> None:
        self._copies = copies
        self._doubtful = {unit for unit in units if not doubtful.isdisjoint(unit.samples)}
        self._holders: dict[int, list[Annotated]] = defaultdict(list)
        for unit in units:
            for frame in unit.grades:
                self._holders[frame].append(unit)

    def contradiction(self, unit: Annotated) -> Difference | None:
        """Find a unit that has a copy of every frame of this one, and contradicts it."""
        if unit not in self._doubtful:
            return None
        for other in self._with_copy_of(next(iter(unit.grades))):
            difference = None if other is unit else self.difference(unit, other)
            if difference and difference.contradicts:
                return difference
        return None

    def difference(self, unit: Annotated, other: Annotated) -> Difference | None:
        """Compare a unit with another. None if they agree, or if the other lacks a copy of some frame."""
        if unit not in self._doubtful:
            return None
        label = None
        overlaps = []
        for frame in unit.grades:
            twins = [(twin, to_frame) for twin, to_frame in self._copies.alike(frame).items() if twin in other.grades]
            if not twins:
                return None
            twin, to_frame = twins[0]
            if frame in unit.labels and other.labels.get(twin, unit.labels[frame]) != unit.labels[frame]:
                label = other.labels[twin]
            if frame in unit.masks and twin in other.masks:
                overlaps.append(self._copies.pictures.dice(other.masks[twin], unit.masks[frame], to_frame))
        marked = [overlap for overlap in overlaps if overlap is not None]
        dice = sum(marked) / len(marked) if marked else 1
        return Difference(other, label, dice) if label or dice < AGREEING_DICE else None

    def _with_copy_of(self, frame: int) -> Iterator[Annotated]:
        for twin in self._copies.alike(frame):
            yield from self._holders[twin]


def doubtful_samples(samples: pd.DataFrame, pairs: pd.DataFrame) -> set[str]:
    """The samples in the sets of copies whose annotations the pairs do not show to agree.

    Such a set has two labels, two masks that disagree, or masks that no pairs with agreeing masks join.
    """
    copies = pairs[pairs["kind"].isin(REDUNDANT_KINDS)]
    masked = samples["sample_id"][samples["mask_hash"].notna()]
    compared = copies[copies["a"].isin(masked) & copies["b"].isin(masked)]
    disagree = compared["mask_dice"] < AGREEING_DICE
    agreeing_set = pd.Series(copy_sets(samples, compared[~disagree]), samples.index)
    table = pd.DataFrame(
        {
            "label": samples["label"],
            "agreeing_set": agreeing_set.where(samples["mask_hash"].notna()),
            "disagrees": samples["sample_id"].isin(compared["a"][disagree]),
        }
    )
    sets = table.groupby(copy_sets(samples, copies))
    has_two_labels = sets["label"].transform("nunique") > 1
    has_two_masks = (sets["agreeing_set"].transform("nunique") > 1) | sets["disagrees"].transform("any")
    return set(samples["sample_id"][has_two_labels | has_two_masks].tolist())
