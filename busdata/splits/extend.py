"""Adding samples to a split without moving anyone."""

from dataclasses import replace

import numpy as np

from busdata.errors import BusdataError
from busdata.splits.assignment import EXCLUDED, TEST, TRAIN, Draft
from busdata.splits.previous import Earlier
from busdata.splits.reasons import LINKED
from busdata.splits.rules import Rules, training_only

WAITING = "waiting for --grow-test"


def inherit(earlier: Earlier, asked: Rules, draft: Draft) -> Rules:
    """The earlier split's rules and those now asked for. New datasets are chosen, unless some are named."""
    before, known = earlier.rules, set(draft.samples["dataset"].unique())
    rules = replace(
        asked if asked.dedupe else replace(asked, dedupe=before.dedupe, conflicts=before.conflicts),
        datasets=(*(before.datasets or earlier.datasets), *(asked.datasets or known - earlier.datasets)),
        holdout=before.holdout + asked.holdout,
        train_only=before.train_only + asked.train_only,
        boxes_train_only=before.boxes_train_only or asked.boxes_train_only,
        organ=asked.organ or before.organ,
    )
    held, placed = draft.having("dataset", *rules.holdout), earlier.place != EXCLUDED
    if asked.holdout and (held != (earlier.place == TEST))[placed].any():
        raise BusdataError(
            "--holdout makes its datasets the only test part, which would move samples of the earlier split. "
            "Make a new split without --extend."
        )
    return rules


def follow(draft: Draft, earlier: Earlier, rules: Rules, grow_test: bool) -> None:
    """Send each open sample to the part that its group had, or exclude it if it may not go there."""
    held = draft.having("dataset", *rules.holdout)
    if not grow_test:
        reason = "It would join the test part, which grows only under --grow-test."
        draft.exclude(draft.having("dataset", *earlier.rules.holdout), WAITING, reason)
    anchors = earlier.place != EXCLUDED
    lowest, highest = np.full(len(held), np.iinfo(int).max), np.full(len(held), TRAIN - 1)
    np.minimum.at(lowest, draft.group[anchors], earlier.place[anchors])
    np.maximum.at(highest, draft.group[anchors], earlier.place[anchors])
    returning, place = draft.linked_to(anchors) & ~held, lowest[draft.group]

    torn = returning & (place != highest[draft.group])
    draft.exclude(torn, "linked to several parts", f"{LINKED} more than one part of the earlier split.")
    limited = np.zeros(len(held), bool)
    for cause, chosen in training_only(draft, rules).items():
        reason = f"It may only train, as {cause}, but it is linked to an image that validates or tests."
        draft.exclude(chosen & returning & (place != TRAIN), "unable to train", reason)
        limited |= chosen & (draft.place != EXCLUDED)
    if not grow_test:
        reason = f"{LINKED} the test part, which grows only under --grow-test."
        draft.exclude(returning & (place == TEST), WAITING, reason)
    draft.settle(returning & ~(draft.linked_to(limited) & (place == TRAIN)), place)  # those are kept to training next
