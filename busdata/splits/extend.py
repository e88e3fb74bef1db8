"""Making a split from a previous one, by extending or rebuilding it, and dealing with the links found since."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from busdata.errors import BusdataError, LeakingSplit
from busdata.splits.assignment import ERRORS, EXCLUDED, LINKED, OPEN, TEST, TRAIN, VAL, Assignment, Flags, place_name
from busdata.splits.leaks import ROUTES, Leaks
from busdata.splits.previous import Differences, PreviousSplit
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
    through: tuple[str, ...]  # for a chain, the group's samples that the earlier split did not list

    def __str__(self) -> str:
        ends = " and ".join(f"{sample} ({part})" for sample, part in zip(self.samples, self.parts, strict=True))
        more = ", …" * (len(self.through) > NAMED)
        return f"{ends}, " + (
            f"through {', '.join(self.through[:NAMED])}{more}" if self.through else f"route {self.route}"
        )


@dataclass(frozen=True)
class BaseSplit:
    """An earlier split, and how far the new one may depart from it."""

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
    """The earlier split's rules and those now asked for. New datasets are chosen, unless some are named."""
    before, known = previous.rules, set(assignment.samples["dataset"].unique())
    rules = replace(
        asked if asked.dedupe else replace(asked, dedupe=before.dedupe, conflicts=before.conflicts),
        datasets=(*(before.datasets or previous.datasets), *(asked.datasets or known - previous.datasets)),
        holdout=before.holdout + asked.holdout,
        train_only=before.train_only + asked.train_only,
        boxes_train_only=before.boxes_train_only or asked.boxes_train_only,
        organ=asked.organ or before.organ,
    )
    held, placed = assignment.having("dataset", *rules.holdout), previous.place != EXCLUDED
    if asked.holdout and (held != (previous.place == TEST))[placed].any():
        raise BusdataError(
            "--holdout makes its datasets the only test part, which would move samples of the earlier split. "
            "Make a new split without --extend."
        )
    return rules


def follow_groups(assignment: Assignment, previous: PreviousSplit, rules: Rules, grow_test: bool) -> None:
    """Send each open sample to the part that its group had, or exclude it if it may not go there."""
    held = assignment.having("dataset", *rules.holdout)
    if not grow_test:
        reason = "It would join the test part, which grows only under --grow-test."
        assignment.exclude(assignment.having("dataset", *previous.rules.holdout), WAITING, reason)
    anchors = previous.place != EXCLUDED
    lowest, highest = np.full(len(held), np.iinfo(int).max), np.full(len(held), TRAIN - 1)
    np.minimum.at(lowest, assignment.group[anchors], previous.place[anchors])
    np.maximum.at(highest, assignment.group[anchors], previous.place[anchors])
    returning, place = assignment.linked_to(anchors) & ~held, lowest[assignment.group]

    torn = returning & (place != highest[assignment.group])
    assignment.exclude(torn, "linked to several parts", f"{LINKED} more than one part of the earlier split.")
    limited = np.zeros(len(held), bool)
    for cause, chosen in training_only(assignment, rules).items():
        reason = f"It may only train, as {cause}, but it is linked to an image that validates or tests."
        assignment.exclude(chosen & returning & (place != TRAIN), "unable to train", reason)
        limited |= chosen & (assignment.place != EXCLUDED)
    if not grow_test:
        reason = f"{LINKED} the test part, which grows only under --grow-test."
        assignment.exclude(returning & (place == TEST), WAITING, reason)
    assignment.put(
        returning & ~(assignment.linked_to(limited) & (place == TRAIN)), place
    )  # those are kept to training next


def read_shared(path: Path) -> Table:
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
    """Reopen the samples with errors that are just as the shared split has them."""
    accepted = shared.unchanged & (assignment.cause == ERRORS)
    assignment.place[accepted] = OPEN
    ids = set(assignment.samples["sample_id"][accepted])
    unusable = tuple(sample for sample in shared.differences.unusable if sample not in ids)
    return replace(shared, differences=replace(shared.differences, unusable=unusable))


def rebuild(assignment: Assignment, shared: PreviousSplit, partial: bool) -> None:
    """Without `partial`, every image in a part must be here with the same pixels, and usable."""
    if (lacks := replace(shared.differences, reannotated=()).sentences()) and not partial:
        raise BusdataError(
            f"The split cannot be rebuilt here. {' '.join(lacks)} Ingest or restore those files, or add --partial to "
            "rebuild it without them, under another fingerprint."
        )
    assignment.exclude(shared.repainted, "with other pixels", "Its pixels differ from those in the shared split.")
    shared.restore(assignment)
    assignment.exclude(shared.listed & (shared.place == EXCLUDED), "as in the shared split", shared.reason)
    assignment.exclude(assignment.open, "not in the shared split", "It is not in the shared split.")
    used = assignment.samples["dataset"][shared.place != EXCLUDED].unique()
    unused = ~assignment.having("dataset", *used)  # their errors are no concern of this split
    assignment.count_as(unused & shared.listed, "as in the shared split")
    assignment.count_as(unused & ~shared.listed, "not in the shared split")


def new_links(assignment: Assignment, leaks: Leaks, later: Flags) -> tuple[NewLink, ...]:
    ids = assignment.samples["sample_id"]
    group = dict(zip(ids.tolist(), assignment.group.tolist(), strict=True))
    bridges: dict[int, list[str]] = defaultdict(list)
    for sample in ids[later].tolist():
        bridges[group[sample]].append(sample)
    found: dict[tuple[int, tuple[str, str]], NewLink] = {}
    for crossing in leaks.crossings:
        first = (leak for leak in crossing.leaks if leak.part == crossing.parts[0])
        for leak in sorted(first, key=lambda leak: ROUTES.index(leak.route)):
            if (key := (group[leak.sample_id], crossing.parts)) not in found:
                through = bridges[key[0]] if leak.route == "chain" else ()
                found[key] = NewLink((leak.sample_id, leak.partner), crossing.parts, leak.route, tuple(through))
    return tuple(found.values())


def refusal(source: str, links: tuple[NewLink, ...]) -> LeakingSplit:
    listed = "; ".join(map(str, links[:NAMED])) + "; …" * (len(links) > NAMED)
    return LeakingSplit(
        f"Nothing was written: the parts of {source} now leak by {counted(len(links), 'link')}: {listed}. Add "
        "--exclude-leaks to exclude the training side of each, or reject a false pair in report.html."
    )


def exclude_leaks(assignment: Assignment) -> None:
    """A group stays in test, else in val, else in the fold that holds most of it. Its other samples are excluded."""
    held = (
        pd.DataFrame({"group": assignment.group, "place": assignment.place})[assignment.placed]
        .value_counts()
        .reset_index()
    )
    held = held.assign(test=held["place"] == TEST, val=held["place"] == VAL, fold=held["place"] >= 0)
    stays = held.sort_values(["test", "val", "fold", "count", "place"]).groupby("group")["place"].last()
    place = stays.reindex(assignment.group, fill_value=EXCLUDED).to_numpy()
    leaking = assignment.placed & (assignment.place != place)
    assignment.place[leaking] = OPEN
    for other in np.unique(place[leaking]).tolist():
        assignment.exclude(place == other, "for new links", f"It was found to be linked to {place_name(other)}.")
