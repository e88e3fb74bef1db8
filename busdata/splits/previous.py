"""Find the rows of a previous split among the samples, by their pixels: names and folders may have changed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from busdata.arrays import Integers
from busdata.splits.assignment import (
    DECIDED,
    ERRORS,
    EXCLUDED,
    NOT_COMPARED,
    NOT_COMPARED_IN_SERIES,
    Assignment,
    Flags,
    Reasons,
    places,
)
from busdata.splits.request import Request, Rules
from busdata.splits.split import annotation_hashes
from busdata.store.tables import Table
from busdata.wording import counted

ABSENT = -1
EXCLUDED_BY_AUTHOR = "The split that was fixed excludes it."  # the reason of a row that no extension brings back
NAMED = 3  # samples of each dataset that a sentence lists
# Several samples may hold the same pixels, so the closest match is tried first. The last finds a changed file.
MATCH_KEYS = (
    ["pixels", "sample_id"],
    ["pixels", "dataset", "path"],
    ["pixels", "dataset", "annotation"],
    ["pixels", "annotation"],
    ["pixels", "dataset"],
    ["pixels"],
    ["dataset", "path"],
)


@dataclass(frozen=True)
class Differences:
    """How the samples in a previous split's parts differ here. The `missing` have the ids that they had there."""

    missing: tuple[str, ...]
    repainted: tuple[str, ...]  # under the same name, with other pixels
    unusable: tuple[str, ...]  # with an error finding
    uncompared: tuple[str, ...]  # with too little texture to be compared
    withdrawn: tuple[str, ...]  # excluded by the user
    reannotated: tuple[str, ...]  # with another label, mask or boxes

    def sentences(self) -> list[str]:
        """A sentence for each kind of difference that there is."""
        causes = {
            "Missing": self.missing,
            "With other pixels": self.repainted,
            "With errors": self.unusable,
            "Impossible to compare": self.uncompared,
            "Excluded by you": self.withdrawn,
            "With another label, mask or boxes": self.reannotated,
        }
        return [_listing(cause, ids) for cause, ids in causes.items() if ids]


@dataclass(frozen=True)
class PreviousSplit:
    """A stored split, laid on the present samples.

    The arrays have an entry for each of the assignment's samples, and datasets have the names that they have here.
    """

    request: Request
    rules: Rules
    datasets: frozenset[str]
    listed: Flags  # with a row in the split
    place: Integers  # excluded, if not listed
    reason: Reasons
    repainted: Flags  # in a part, with other pixels
    unchanged: Flags  # in a part, with the same pixels and annotations
    listed_group: "pd.Series[int]"
    differences: Differences

    @classmethod
    def find(cls, split: Table, assignment: Assignment) -> Self:
        """Match the split's rows to the samples of an assignment that is as `start_assignment` left it."""
        rows = split.rows
        row_place = places(rows)
        row_placed = row_place != EXCLUDED
        ours = _keys(assignment.samples.assign(annotation_hash=annotation_hashes(assignment.samples)))
        theirs = _keys(rows)
        names = _dataset_names(theirs, ours)
        theirs["dataset"] = theirs["dataset"].map(names)

        row = _match(theirs, ours, row_placed)
        listed = row != ABSENT
        placed = listed & row_placed[row]
        found = np.isin(np.arange(len(rows)), row)

        def differ(key: str) -> Flags:
            return np.asarray(placed & (ours[key].array != theirs[key].array.take(row)))

        def named(chosen: Flags) -> tuple[str, ...]:
            return tuple(ours["sample_id"][chosen].tolist())

        repainted = differ("pixels")
        reannotated = differ("annotation")
        same_pixels = placed & ~repainted
        differences = Differences(
            missing=tuple(rows["sample_id"][row_placed & ~found].tolist()),
            repainted=named(repainted),
            unusable=named(same_pixels & assignment.excluded_as(ERRORS, NOT_COMPARED_IN_SERIES)),
            uncompared=named(same_pixels & assignment.excluded_as(NOT_COMPARED)),
            withdrawn=named(same_pixels & assignment.excluded_as(DECIDED)),
            reannotated=named(same_pixels & reannotated & assignment.open),
        )
        row_reason = np.where(rows["reason"].isna(), np.asarray(None), rows["reason"].to_numpy(object))
        listed_group = rows["listed_group"].astype("Int64").iloc[row].reset_index(drop=True)
        return cls(
            request=_stored_request(split, row_place),
            rules=Rules(**split.parameters.get("rules", {})).renamed(names),
            datasets=frozenset(names.values()),
            listed=listed,
            place=np.where(listed, row_place[row], EXCLUDED),
            reason=row_reason[row],
            repainted=repainted,
            unchanged=same_pixels & ~reannotated,
            listed_group=listed_group.where(listed),
            differences=differences,
        )

    @property
    def placed(self) -> Flags:
        """The samples that had a part or a fold."""
        return np.asarray(self.place != EXCLUDED)

    def restore(self, assignment: Assignment) -> None:
        """Put every open sample that had a part back in it, and exclude what the author of a fixed split did."""
        by_author = self.listed & (self.reason == EXCLUDED_BY_AUTHOR)
        assignment.exclude(by_author, "by the split that was fixed", EXCLUDED_BY_AUTHOR)
        assignment.reason[by_author] = EXCLUDED_BY_AUTHOR  # even over an error, which may be repaired
        assignment.put(self.placed, self.place, self.reason)


def first_few(items: Sequence[object], limit: int, separator: str = ", ") -> str:
    """Such as "a, b, c, …"."""
    shown = [str(item) for item in items[:limit]]
    if len(items) > limit:
        shown.append("…")
    return separator.join(shown)


def _stored_request(split: Table, row_place: Integers) -> Request:
    stored = split.parameters.get("request")
    if not stored:
        return Request.of_places(row_place)
    return Request(tuple(stored["ratios"]), stored["folds"], stored["seed"])


def _listing(cause: str, ids: tuple[str, ...]) -> str:
    """List samples by dataset, as in: Missing: 2 images of busi (a.png, b.png); 1 image of lus (c.png)."""
    paths = defaultdict(list)
    for sample_id in ids:
        dataset, _, path = sample_id.partition("/")
        paths[dataset].append(path)
    clauses = [f"{counted(len(own), 'image')} of {dataset} ({first_few(own, NAMED)})" for dataset, own in paths.items()]
    return f"{cause}: {'; '.join(clauses)}."


def _keys(rows: pd.DataFrame) -> pd.DataFrame:
    """The columns by which a split's rows and the samples are matched."""
    ids = rows["sample_id"]
    keys = {
        "sample_id": ids,
        "dataset": ids.str.replace(r"(?s)/.*", "", regex=True),
        "path": ids.str.replace(r"^[^/]*/", "", regex=True),
        "pixels": rows["pixel_hash"].fillna("unreadable " + ids),
        "annotation": rows["annotation_hash"],
    }
    return pd.DataFrame(keys).reset_index(drop=True)


def _dataset_names(theirs: pd.DataFrame, ours: pd.DataFrame) -> dict[str, str]:
    """Each dataset's name here: its own if that one shares pixels with it, or else that of the one most like it."""
    there = theirs[["dataset", "pixels"]].drop_duplicates()
    here = ours[["dataset", "pixels"]].drop_duplicates()
    sizes_there = there["dataset"].value_counts()
    sizes_here = here["dataset"].value_counts()
    in_common = there.merge(here, on="pixels").value_counts(["dataset_x", "dataset_y"]).reset_index()
    candidates = []
    for old, new, count in in_common.to_numpy().tolist():
        overlap = count / (sizes_there[old] + sizes_here[new] - count)
        candidates.append((old == new, overlap, old, new))

    names: dict[str, str] = {}
    for _, _, old, new in sorted(candidates, reverse=True):
        if old not in names and new not in names.values():
            names[old] = new
    return {old: names.get(old, old) for old in sizes_there.index}


def _match(theirs: pd.DataFrame, ours: pd.DataFrame, placed: Flags) -> Integers:
    """Find the row of each sample, one to one. The rows that are `placed` in a part choose first."""
    row = np.full(len(ours), ABSENT)
    for waiting in (placed.copy(), ~placed):
        for key in MATCH_KEYS:
            free_rows = _numbered(theirs.loc[waiting, key])
            free_samples = _numbered(ours.loc[row == ABSENT, key])
            matches = free_rows.merge(free_samples, on=[*key, "turn"], suffixes=("_row", "_sample"))
            row[matches["index_sample"]] = matches["index_row"]
            waiting[matches["index_row"]] = False
    return row


def _numbered(keys: pd.DataFrame) -> pd.DataFrame:
    """Add each row's `index`, and its `turn` among the rows with the same keys."""
    return keys.assign(turn=keys.groupby(list(keys.columns)).cumcount(), index=keys.index)
