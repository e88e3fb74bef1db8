"""Extend or rebuild a previous split, and handle the links between its parts that were found since."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from busdata.arrays import Integers
from busdata.errors import BusdataError, LeakingSplit
from busdata.splits.assignment import (
    ERRORS,
    EXCLUDED,
    LINKED,
    NOT_COMPARED_IN_SERIES,
    OPEN,
    TEST,
    TRAIN,
    VAL,
    Assignment,
    Flags,
    place_name,
)
from busdata.splits.leaks import ROUTES, Leaks
from busdata.splits.previous import Differences, PreviousSplit, first_few
from busdata.splits.request import Rules, training_only
from busdata.store.schemas import SPLIT
from busdata.store.tables import DamagedTable, Table, read_table
from busdata.wording import counted

WAITING = "waiting for --grow-test"
NAMED = 5  # links that a message lists, and later samples that a link does


@dataclass(frozen=True)
class NewLink:
    """The closest link between two parts within one group."""

    samples: tuple[str, str]
    parts: tuple[str, str]
    route: str
    through: tuple[str, ...]  # for a chain, the group's samples that the previous split did not list

    def __str__(self) -> str:
        ends = f"{self.samples[0]} ({self.parts[0]}) and {self.samples[1]} ({self.parts[1]})"
        if self.through:
            return f"{ends}, through {first_few(self.through, NAMED)}"
        return f"{ends}, route {self.route}"


@dataclass(frozen=True)
class BaseSplit:
    """The split to extend or rebuild, and how far the new one may depart from it."""

    name: str
    table: Table
    shared: bool = False  # to be rebuilt, not extended
    partial: bool = False
    grow_test: bool = False
    exclude_leaks: bool = False


@dataclass(frozen=True)
class Changes:
    """How a split relates to the one that it extends or rebuilds."""

    name: str
    fingerprint: str
    shared: bool
    added: int  # samples that had no part there
    differences: Differences
    links: tuple[NewLink, ...]  # that make its parts leak; here their training side is excluded


def inherit_rules(previous: PreviousSplit, asked: Rules, assignment: Assignment) -> Rules:
    """Add the rules now asked for to the previous split's. New datasets are chosen, unless some are named."""
    before = previous.rules
    new_datasets = set(assignment.samples["dataset"].unique()) - previous.datasets
    chosen_before = before.datasets or previous.datasets
    chosen_now = asked.datasets or new_datasets
    rules = Rules(
        datasets=(*chosen_before, *chosen_now),
        holdout=before.holdout + asked.holdout,
        train_only=before.train_only + asked.train_only,
        boxes_train_only=before.boxes_train_only or asked.boxes_train_only,
        organ=asked.organ or before.organ,
        dedupe=asked.dedupe or before.dedupe,
        conflicts=asked.conflicts if asked.dedupe else before.conflicts,
    )
    held_out = assignment.having("dataset", *rules.holdout)
    would_move = previous.placed & (held_out != (previous.place == TEST))
    if asked.holdout and would_move.any():
        raise BusdataError(
            "--holdout makes its datasets the only test part, which would move samples of the earlier split. "
            "Make a new split without --extend."
        )
    return rules


def follow_groups(assignment: Assignment, previous: PreviousSplit, rules: Rules, grow_test: bool) -> None:
    """Send each open sample to the part that its group had, or exclude it if it may not go there."""
    if not grow_test:
        reason = "It would join the test part, which grows only under --grow-test."
        assignment.exclude(assignment.having("dataset", *previous.rules.holdout), WAITING, reason)
    held_out = assignment.having("dataset", *rules.holdout)
    returning = assignment.linked_to(previous.placed) & ~held_out
    place, in_several = _places_of_groups(assignment, previous)
    reason = f"{LINKED} more than one part of the earlier split."
    assignment.exclude(returning & in_several, "linked to several parts", reason)

    may_only_train = np.zeros(len(place), bool)
    for why, chosen in training_only(assignment, rules).items():
        reason = f"It may only train, as {why}, but it is linked to an image that validates or tests."
        assignment.exclude(chosen & returning & (place != TRAIN), "unable to train", reason)
        may_only_train |= chosen & ~assignment.excluded
    if not grow_test:
        reason = f"{LINKED} the test part, which grows only under --grow-test."
        assignment.exclude(returning & (place == TEST), WAITING, reason)
    # These stay open for the step that keeps samples to training, which gives them their reason.
    to_be_kept = assignment.linked_to(may_only_train) & (place == TRAIN)
    assignment.put(returning & ~to_be_kept, place)


def _places_of_groups(assignment: Assignment, previous: PreviousSplit) -> tuple[Integers, Flags]:
    """For each sample whose group had a place: that place, and whether the group had others too."""
    group = assignment.group
    placed_groups, places = group[previous.placed], previous.place[previous.placed]
    lowest = np.full(len(group), np.iinfo(int).max)
    highest = np.full(len(group), TRAIN - 1)
    np.minimum.at(lowest, placed_groups, places)
    np.maximum.at(highest, placed_groups, places)
    return lowest[group], lowest[group] != highest[group]


def read_shared(path: Path) -> Table:
    """Read the file that --from names."""
    if not path.is_file():
        raise BusdataError(f"There is no file {path}. Give --from a copy of a workspace's splits/NAME.parquet.")
    try:
        return read_table(path, SPLIT)
    except DamagedTable as error:
        raise BusdataError(
            f"{path} is not a split as busdata stores it, or was changed since. Ask for the file splits/NAME.parquet "
            "of its workspace. To check a split in another format, run busdata leaks on it."
        ) from error


def accept_errors(assignment: Assignment, shared: PreviousSplit) -> PreviousSplit:
    """Reopen the samples with errors that are just as the shared split has them, unless they could hide a leak."""
    accepted = shared.unchanged & assignment.excluded_as(ERRORS, NOT_COMPARED_IN_SERIES)
    assignment.place[accepted] = OPEN
    ids = set(assignment.samples["sample_id"][accepted])
    unusable = tuple(sample for sample in shared.differences.unusable if sample not in ids)
    return replace(shared, differences=replace(shared.differences, unusable=unusable))


def rebuild(assignment: Assignment, shared: PreviousSplit, partial: bool) -> None:
    """Give each sample the part that it has in the shared split, and exclude the others.

    Without `partial`, every image in a part must be here with the same pixels, and usable.
    """
    lacks = replace(shared.differences, reannotated=()).sentences()
    if lacks and not partial:
        remedy = "Ingest or restore those files"
        if shared.differences.uncompared or shared.differences.withdrawn:
            remedy = "Restore those files or keep them in decisions.csv"
        raise BusdataError(
            f"The split cannot be rebuilt here. {' '.join(lacks)} {remedy}, or add --partial to rebuild it without "
            "them, under another fingerprint."
        )
    assignment.exclude(shared.repainted, "with other pixels", "Its pixels differ from those in the shared split.")
    shared.restore(assignment)
    assignment.exclude(shared.listed & ~shared.placed, "as in the shared split", shared.reason)
    assignment.exclude(assignment.open, "not in the shared split", "It is not in the shared split.")
    used = assignment.samples["dataset"][shared.placed].unique()
    unused = ~assignment.having("dataset", *used)  # their errors are no concern of this split
    assignment.count_as(unused & shared.listed, "as in the shared split")
    assignment.count_as(unused & ~shared.listed, "not in the shared split")


def new_links(assignment: Assignment, leaks: Leaks, later: Flags) -> tuple[NewLink, ...]:
    """Find the closest link for each group and pair of parts that leak. The `later` samples are new to the split."""
    ids = assignment.samples["sample_id"]
    group_of = dict(zip(ids.tolist(), assignment.group.tolist(), strict=True))
    later_samples = defaultdict(list)
    for sample in ids[later].tolist():
        later_samples[group_of[sample]].append(sample)

    links: dict[tuple[int, tuple[str, str]], NewLink] = {}
    for crossing in leaks.crossings:
        of_first_part = [leak for leak in crossing.leaks if leak.part == crossing.parts[0]]
        for leak in sorted(of_first_part, key=lambda leak: ROUTES.index(leak.route)):
            group = group_of[leak.sample_id]
            if (group, crossing.parts) in links:
                continue
            through = tuple(later_samples[group]) if leak.route == "chain" else ()
            links[group, crossing.parts] = NewLink((leak.sample_id, leak.partner), crossing.parts, leak.route, through)
    return tuple(links.values())


def leak_error(name: str, links: tuple[NewLink, ...]) -> LeakingSplit:
    """The refusal to write a split, since the parts that it takes from the split `name` now leak."""
    listed = first_few(links, NAMED, separator="; ")
    return LeakingSplit(
        f"Nothing was written: the parts of {name} now leak by {counted(len(links), 'link')}: {listed}. Add "
        "--exclude-leaks to exclude the training side of each, or reject a false pair in report.html."
    )


def exclude_leaks(assignment: Assignment) -> None:
    """Leave each group in one place, and exclude its other samples.

    A group stays in test, else in val, else in the fold that holds most of it.
    """
    samples = pd.DataFrame({"group": assignment.group, "place": assignment.place})
    held = samples[assignment.placed].value_counts().reset_index()
    held = held.assign(test=held["place"] == TEST, val=held["place"] == VAL, fold=held["place"] >= 0)
    best_last = held.sort_values(["test", "val", "fold", "count", "place"])
    place_of_group = best_last.groupby("group")["place"].last()
    place = place_of_group.reindex(assignment.group, fill_value=EXCLUDED).to_numpy()
    leaking = assignment.placed & (assignment.place != place)
    assignment.place[leaking] = OPEN
    for other in np.unique(place[leaking]).tolist():
        assignment.exclude(place == other, "for new links", f"It was found to be linked to {place_name(other)}.")
