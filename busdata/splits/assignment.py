"""A split in the making. Each step gives a place to some of the samples that are still open."""

from collections import Counter
from collections.abc import Collection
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

# Causes of an exclusion that several steps must know. All but the `FAULTS` are deliberate.
ERRORS, DECIDED, UNCHOSEN = "with errors", "by your decision", "in other datasets"
NOT_COMPARED, NOT_COMPARED_IN_SERIES = "that cannot be compared", "that cannot be compared, in series that can"
FAULTS = (ERRORS, NOT_COMPARED, NOT_COMPARED_IN_SERIES)

# How the reasons begin that a later step or an export must know again.
COPY = "It is a copy of"
CONFLICT = "Its label conflicts"
MASK_CONFLICT = "Its mask conflicts"
LINKED = "It is linked to"
NOT_CHOSEN = "Its dataset was not chosen"
KEPT = "Kept to training"  # begins the reason of every sample that trains by rule, and so counts in no share


@dataclass(frozen=True)
class Assignment:
    """The group, place and reason of each sample, in arrays that the steps change.

    Samples are sorted by id and groups numbered as they appear, so the order in which they came does not matter.
    """

    samples: pd.DataFrame
    group: Integers
    place: Integers
    reason: Reasons
    cause: Reasons  # of an exclusion, in the few words under which it is counted
    kept_by_user: Flags  # so that no copy replaces it

    @classmethod
    def of(cls, samples: pd.DataFrame, groups: pd.DataFrame, kept_by_user: Collection[str] = ()) -> Self:
        """An assignment in which every sample is open. `groups` is the audit's table."""
        if not samples["sample_id"].is_monotonic_increasing:
            samples = samples.sort_values("sample_id")
        group = codes(_split_groups(samples["sample_id"], groups))
        count = len(samples)
        kept = samples["sample_id"].isin(list(kept_by_user)).to_numpy()
        return cls(samples, group, np.full(count, OPEN), np.full(count, None), np.full(count, None), kept)

    def with_listed_groups(self, listed_group: "pd.Series[int]") -> Self:
        """Join the groups wherever a previous split's own table linked their samples."""
        count = len(self.group)
        listed = listed_group.notna().to_numpy()
        link_nodes = count + codes(listed_group[listed])
        joined = components(count + len(link_nodes), self.group[listed], link_nodes)
        samples = self.samples.assign(listed_group=listed_group.array)
        return replace(self, samples=samples, group=codes(joined[self.group]))

    @property
    def open(self) -> Flags:
        return np.asarray(self.place == OPEN)

    @property
    def excluded(self) -> Flags:
        return np.asarray(self.place == EXCLUDED)

    @property
    def placed(self) -> Flags:
        """In a part or a fold."""
        return ~self.open & ~self.excluded

    @property
    def kept_to_training(self) -> Flags:
        """In train by a rule, and so counted in no share."""
        kept = (self.place == TRAIN) & pd.notna(self.reason)
        kept[kept] = [reason.startswith(KEPT) for reason in self.reason[kept].tolist()]
        return np.asarray(kept)

    @property
    def exclusions(self) -> dict[str, int]:
        """The number of excluded samples by cause, the commonest first."""
        return dict(Counter(self.cause[self.excluded].tolist()).most_common())

    def having(self, column: str, *values: str) -> Flags:
        """The samples with any of these values in a column."""
        if not values:
            return np.zeros(len(self.samples), bool)
        return self.samples[column].isin(values).to_numpy()

    def excluded_as(self, *causes: str) -> Flags:
        """The samples that are counted under any of these causes."""
        return pd.Series(self.cause, dtype=object).isin(causes).to_numpy()

    def linked_to(self, chosen: Flags) -> Flags:
        """The chosen samples, and all others in their groups."""
        return np.isin(self.group, self.group[chosen])

    def put(self, chosen: Flags, place: int | Integers, reason: str | Reasons | None = None) -> None:
        """Put those of the chosen samples that are open in `place`. Arrays have an entry for every sample."""
        chosen = chosen & self.open
        np.copyto(self.place, place, where=chosen)
        np.copyto(self.reason, np.asarray(reason, object), where=chosen)

    def exclude(self, chosen: Flags, cause: str, reason: str | Reasons) -> None:
        """Exclude those of the chosen samples that are open."""
        self.cause[chosen & self.open] = cause
        self.put(chosen, EXCLUDED, reason)

    def count_as(self, chosen: Flags, cause: str) -> None:
        """Count those of the chosen samples that are excluded under another cause. Their reasons stay."""
        self.cause[chosen & self.excluded] = cause

    def exclude_each(self, reasons: dict[str, str], cause: str) -> None:
        """Exclude samples by their ids, each for its own reason."""
        chosen = self.having("sample_id", *reasons)
        each = np.full(len(self.samples), None)
        each[chosen] = [reasons[sample] for sample in self.samples["sample_id"][chosen].tolist()]
        self.exclude(chosen, cause, each)

    def rows(self) -> pd.DataFrame:
        """The `part`, `fold` and `reason` of each sample, under its index."""
        folded = self.place >= 0
        part = np.where(folded, TRAIN, self.place)
        part_names = pd.array(list(PLACES), dtype="str")
        return self.samples[["sample_id"]].assign(
            part=part_names.take(part - TRAIN),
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
    """Number the values from 0 as they appear. A missing value is one of them."""
    return pd.factorize(column, use_na_sentinel=False)[0]


def distinct(numbers: Integers) -> int:
    """How many different codes there are, apart from the negative one that stands for a missing value."""
    return int(np.count_nonzero(np.bincount(numbers[numbers >= 0])))


def _split_groups(sample_ids: "pd.Series[str]", groups: pd.DataFrame) -> "pd.Series[int]":
    """Each sample's group in the audit's table, which must cover them all."""
    if pd.Index(sample_ids).equals(pd.Index(groups["sample_id"])):
        return groups["split_group"]
    found = sample_ids.map(groups.set_index("sample_id")["split_group"])
    if found.hasnans:
        missing = sample_ids[found.isna()]
        raise BusdataError(
            f"The audit does not cover {len(missing):,} of the samples, such as {missing.iloc[0]}. Run busdata audit."
        )
    return found
