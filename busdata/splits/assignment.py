"""A split in the making. Each step settles some of the samples that are still open."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from busdata.arrays import Integers
from busdata.errors import BusdataError
from busdata.graph import components

Flags = NDArray[np.bool_]
Reasons = NDArray[np.object_]

# A place is one of these, or the number of a fold.
TRAIN, VAL, TEST, EXCLUDED, OPEN = range(-5, 0)
PLACES = {"train": TRAIN, "val": VAL, "test": TEST, "excluded": EXCLUDED}

# Causes of an exclusion that several steps must know. All causes but the first are deliberate.
ERRORS, DECIDED, UNCHOSEN = "with errors", "by your decision", "in other datasets"

# How the reasons begin that a later step or an export must know again.
COPY = "It is a copy of"
CONFLICT = "Its label conflicts"
LINKED = "It is linked to"
NOT_CHOSEN = "Its dataset was not chosen"
KEPT = "Kept to training"  # begins the reason of every sample that trains by rule, and so counts in no share


@dataclass(frozen=True)
class Assignment:
    """Samples are sorted by id and groups numbered as they appear, so the order in which they came does not matter."""

    samples: pd.DataFrame
    group: Integers
    place: Integers
    reason: Reasons
    cause: Reasons  # of an exclusion, in the few words under which it is counted

    @classmethod
    def of(cls, samples: pd.DataFrame, groups: pd.DataFrame) -> Self:
        if not samples["sample_id"].is_monotonic_increasing:
            samples = samples.sort_values("sample_id")
        group = codes(_split_groups(samples["sample_id"], groups))
        count = len(samples)
        return cls(samples, group, np.full(count, OPEN), np.full(count, None), np.full(count, None))

    @property
    def open(self) -> Flags:
        return np.asarray(self.place == OPEN)

    @property
    def placed(self) -> Flags:
        return np.asarray(~self.open & (self.place != EXCLUDED))

    @property
    def exclusions(self) -> dict[str, int]:
        """The number of excluded samples by cause, the commonest first."""
        return dict(Counter(self.cause[self.place == EXCLUDED].tolist()).most_common())

    def having(self, column: str, *values: str) -> Flags:
        return self.samples[column].isin(values).to_numpy() if values else np.zeros(len(self.samples), bool)

    def linked_to(self, chosen: Flags) -> Flags:
        """The chosen samples, and all others in their groups."""
        return np.isin(self.group, self.group[chosen])

    def put(self, chosen: Flags, place: int | Integers, reason: str | Reasons | None = None) -> None:
        """Those of the chosen samples that are open go to `place`. Arrays have an entry for every sample."""
        chosen = chosen & self.open
        np.copyto(self.place, place, where=chosen)
        np.copyto(self.reason, np.asarray(reason, object), where=chosen)

    def exclude(self, chosen: Flags, cause: str, reason: str | Reasons) -> None:
        self.cause[chosen & self.open] = cause
        self.put(chosen, EXCLUDED, reason)

    def count_as(self, chosen: Flags, cause: str) -> None:
        """Count those of the chosen samples that are excluded under another cause. Their reasons stay."""
        self.cause[chosen & (self.place == EXCLUDED)] = cause

    def exclude_each(self, reasons: dict[str, str], cause: str) -> None:
        """`reasons` are by sample id."""
        chosen, each = self.having("sample_id", *reasons), np.full(len(self.samples), None)
        each[chosen] = [reasons[sample] for sample in self.samples["sample_id"][chosen].tolist()]
        self.exclude(chosen, cause, each)

    def rows(self) -> pd.DataFrame:
        """The `part`, `fold` and `reason` of each sample, under its index."""
        folded = self.place >= 0
        return self.samples[["sample_id"]].assign(
            part=pd.array(list(PLACES), dtype="str").take(np.where(folded, TRAIN, self.place) - TRAIN),
            fold=pd.arrays.IntegerArray(self.place.astype(np.int64), ~folded),
            reason=pd.array(self.reason, dtype="str"),
        )


def places(rows: pd.DataFrame) -> Integers:
    """The place of each row of a split."""
    parts = pd.Index(list(PLACES)).get_indexer(pd.Index(rows["part"])) + TRAIN
    return np.where(rows["fold"].isna(), parts, rows["fold"].fillna(0).to_numpy(int))


def place_name(place: int) -> str:
    return f"fold {place}" if place >= 0 else list(PLACES)[place - TRAIN]


def codes(column: "pd.Series[str] | pd.Series[int] | Integers") -> Integers:
    return pd.factorize(column, use_na_sentinel=False)[0]


def distinct(numbers: Integers) -> int:
    """How many different codes there are, apart from the negative one that stands for a missing value."""
    return int(np.count_nonzero(np.bincount(numbers[numbers >= 0])))


def _split_groups(sample_ids: "pd.Series[str]", groups: pd.DataFrame) -> "pd.Series[int]":
    if pd.Index(sample_ids).equals(pd.Index(groups["sample_id"])):
        return groups["split_group"]
    found = sample_ids.map(groups.set_index("sample_id")["split_group"])
    if found.hasnans:
        missing = sample_ids[found.isna()]
        raise BusdataError(
            f"The audit does not cover {len(missing):,} of the samples, such as {missing.iloc[0]}. Run busdata audit."
        )
    return found


def join_listed_groups(assignment: Assignment, listed_group: "pd.Series[int]") -> Assignment:
    """The draft with its groups joined wherever a listed group spans them."""
    known, count = listed_group.notna().to_numpy(), len(assignment.group)
    joined = components(count + int(np.sum(known)), assignment.group[known], count + codes(listed_group[known]))
    samples = assignment.samples.assign(listed_group=listed_group.array)
    return replace(assignment, samples=samples, group=codes(joined[assignment.group]))
