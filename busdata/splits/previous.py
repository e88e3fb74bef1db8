"""Finding the rows of an earlier split among the samples, by their pixels: names and folders may have changed."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from busdata.arrays import Integers
from busdata.splits.assignment import DECIDED, ERRORS, EXCLUDED, Assignment, Flags, Reasons, places
from busdata.splits.request import Request, Rules
from busdata.splits.split import annotation_hashes
from busdata.store.tables import Table
from busdata.wording import counted

ABSENT = -1
EXCLUDED_BY_AUTHOR = "The split that was fixed excludes it."  # the reason of a row that no extension brings back
NAMED = 3  # samples of each dataset that a sentence lists
# Several samples may hold the same pixels, so the closest likeness is tried first. The last finds a changed file.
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
    """How the samples in an earlier split's parts differ here. The `missing` have the ids that they had there."""

    missing: tuple[str, ...]
    repainted: tuple[str, ...]  # under the same name, with other pixels
    unusable: tuple[str, ...]  # with an error finding
    withdrawn: tuple[str, ...]  # excluded by the user
    reannotated: tuple[str, ...]  # with another label, mask or boxes

    def sentences(self) -> list[str]:
        causes = {
            "Missing": self.missing,
            "With other pixels": self.repainted,
            "With errors": self.unusable,
            "Excluded by you": self.withdrawn,
            "With another label, mask or boxes": self.reannotated,
        }
        return [_listing(cause, ids) for cause, ids in causes.items() if ids]


@dataclass(frozen=True)
class PreviousSplit:
    """The arrays have an entry for each of the draft's samples, and datasets have the names that they have here."""

    request: Request
    rules: Rules
    datasets: frozenset[str]
    listed: Flags
    place: Integers  # excluded, if not listed
    reason: Reasons
    repainted: Flags
    unchanged: Flags  # in a part, with the same pixels and annotations
    listed_group: "pd.Series[int]"
    differences: Differences

    @classmethod
    def find(cls, split: Table, assignment: Assignment) -> Self:
        """The draft has so far excluded only the samples with errors and those that the user excluded."""
        rows, place = split.rows, places(split.rows)
        ours = _keys(assignment.samples.assign(annotation_hash=annotation_hashes(assignment.samples)))
        theirs = _keys(rows)
        names = _dataset_names(theirs, ours)
        theirs["dataset"] = theirs["dataset"].map(names)
        row = _match(theirs, ours, place != EXCLUDED)
        listed = row != ABSENT
        placed = listed & (place[row] != EXCLUDED)

        def differ(key: str) -> Flags:
            return np.asarray(placed & (ours[key].array != theirs[key].array.take(row)))

        def named(chosen: Flags) -> tuple[str, ...]:
            return tuple(ours["sample_id"][chosen].tolist())

        repainted = differ("pixels")
        unusable = placed & ~repainted & ~assignment.open
        missing = rows["sample_id"][(place != EXCLUDED) & ~np.isin(np.arange(len(rows)), row)]
        asked = split.parameters.get("request")
        return cls(
            Request(tuple(asked["ratios"]), asked["folds"], asked["seed"]) if asked else Request.of_places(place),
            Rules(**split.parameters.get("rules", {})).renamed(names),
            frozenset(names.values()),
            listed,
            np.where(listed, place[row], EXCLUDED),
            np.where(rows["reason"].isna(), np.asarray(None), rows["reason"].to_numpy(object))[row],
            repainted,
            placed & ~repainted & ~differ("annotation"),
            rows["listed_group"].astype("Int64").iloc[row].reset_index(drop=True).where(listed),
            Differences(
                tuple(missing.tolist()),
                named(repainted),
                named(unusable & (assignment.cause == ERRORS)),
                named(unusable & (assignment.cause == DECIDED)),
                named(differ("annotation") & ~repainted & ~unusable),
            ),
        )

    def restore(self, assignment: Assignment) -> None:
        """Put every open sample that had a part back in it, and exclude what the author of a fixed split did."""
        by_author = self.listed & (self.reason == EXCLUDED_BY_AUTHOR)
        assignment.exclude(by_author, "by the split that was fixed", EXCLUDED_BY_AUTHOR)
        assignment.reason[by_author] = EXCLUDED_BY_AUTHOR  # even over an error, which may be repaired
        assignment.put(self.place != EXCLUDED, self.place, self.reason)


def _listing(cause: str, ids: tuple[str, ...]) -> str:
    """Such as: Missing: 2 images of busi (a.png, b.png); 1 image of lus (c.png)."""
    paths: dict[str, list[str]] = {}
    for dataset, _, path in (one.partition("/") for one in ids):
        paths.setdefault(dataset, []).append(path)
    each = (
        f"{counted(len(own), 'image')} of {dataset} ({', '.join(own[:NAMED])}{', …' * (len(own) > NAMED)})"
        for dataset, own in paths.items()
    )
    return f"{cause}: {'; '.join(each)}."


def _keys(rows: pd.DataFrame) -> pd.DataFrame:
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
    there, here = (keys[["dataset", "pixels"]].drop_duplicates() for keys in (theirs, ours))
    sizes_there, sizes_here = there["dataset"].value_counts(), here["dataset"].value_counts()
    shared = there.merge(here, on="pixels").value_counts(["dataset_x", "dataset_y"]).reset_index().to_numpy().tolist()
    alike = sorted(
        (old == new, count / (sizes_there[old] + sizes_here[new] - count), old, new) for old, new, count in shared
    )
    names: dict[str, str] = {}
    for *_, old, new in reversed(alike):
        if old not in names and new not in names.values():
            names[old] = new
    return {old: names.get(old, old) for old in sizes_there.index}


def _match(theirs: pd.DataFrame, ours: pd.DataFrame, placed: Flags) -> Integers:
    """The row of each sample, one to one. Rows that are in a part choose first."""
    row = np.full(len(ours), ABSENT)
    for waiting in (placed.copy(), ~placed):
        for key in MATCH_KEYS:
            sides = theirs.loc[waiting, key], ours.loc[row == ABSENT, key]
            left, right = (side.assign(turn=side.groupby(key).cumcount(), at=side.index) for side in sides)
            found = left.merge(right, on=[*key, "turn"])
            row[found["at_y"]], waiting[found["at_x"]] = found["at_x"], False
    return row
