"""Make a split from an audit: a new one, an extension of a previous one, or a shared one rebuilt."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from busdata.checks.samples import samples_with
from busdata.duplicates.pictures import Pictures
from busdata.errors import BusdataError
from busdata.findings import BLIND, BLIND_IN_SERIES
from busdata.splits.assignment import (
    DECIDED,
    ERRORS,
    KEPT,
    LINKED,
    NOT_CHOSEN,
    NOT_COMPARED,
    NOT_COMPARED_IN_SERIES,
    TEST,
    TRAIN,
    UNCHOSEN,
    Assignment,
)
from busdata.splits.balance import Balance, balance
from busdata.splits.dedupe import dedupe
from busdata.splits.extend import (
    BaseSplit,
    Changes,
    NewLink,
    accept_errors,
    exclude_leaks,
    follow_groups,
    inherit_rules,
    leak_error,
    new_links,
    rebuild,
)
from busdata.splits.leaks import Leaks, find_leaks
from busdata.splits.previous import PreviousSplit
from busdata.splits.request import Request, Rules, training_only
from busdata.splits.stored import split_table
from busdata.splits.stratify import stratify
from busdata.store.tables import Table


@dataclass(frozen=True)
class NewSplit:
    """A split's table, which is not yet stored, and what its summary says."""

    table: Table
    request: Request
    rules: Rules
    balance: Balance
    exclusions: dict[str, int]  # by cause
    without_patients: tuple[str, ...]
    origin: Changes | None


def start_assignment(
    samples: pd.DataFrame,
    groups: pd.DataFrame,
    findings: pd.DataFrame,
    excluded_by_user: Collection[str] = (),
    kept_by_user: Collection[str] = (),
) -> Assignment:
    """Start a split in which each sample with errors is excluded, with their messages as the reason.

    The user's own exclusions are among the error findings, as are the frames that cannot be compared. Both are counted
    apart.
    """
    errors = findings.loc[findings["severity"] == "error", ["sample_id", "message"]]
    messages = defaultdict(list)
    for sample_id, message in errors.dropna().drop_duplicates().itertuples(index=False):
        messages[sample_id].append(message)
    reasons = {sample_id: " ".join(sorted(texts)) for sample_id, texts in messages.items()}

    assignment = Assignment.of(samples, groups, kept_by_user)
    assignment.exclude_each(reasons, ERRORS)
    for check, cause in ((BLIND, NOT_COMPARED), (BLIND_IN_SERIES, NOT_COMPARED_IN_SERIES)):
        assignment.count_as(assignment.having("sample_id", *samples_with(findings, check)), cause)
    assignment.count_as(assignment.having("sample_id", *excluded_by_user), DECIDED)
    return assignment


def make_split(
    assignment: Assignment,
    pairs: pd.DataFrame,
    pictures: Pictures,
    inputs: Mapping[str, str],
    request: Request,
    rules: Rules,
    base: BaseSplit | None = None,
) -> NewSplit:
    """Give every sample a part, and check the result. No split is returned that leaks.

    Args:
        assignment: From `start_assignment`.
        pairs: The audit's pairs.
        pictures: For choosing among copies.
        inputs: The digests that the table records.
        request: The shares of the parts. Beside a `base`, only its seed counts.
        rules: Which samples may go where. An extension adds them to those of its `base`.
        base: The split to extend or rebuild.
    """
    if base is None:
        _exclude_by_rules(assignment, rules, pairs, pictures)
        _fill_parts(assignment, request, rules)
        return _finish(assignment, _leaks(assignment, pairs), request, rules, balance(assignment, request), inputs)

    previous = PreviousSplit.find(base.table, assignment)
    assignment = assignment.with_listed_groups(previous.listed_group)
    if base.shared:
        previous = accept_errors(assignment, previous)
        request = shares = previous.request
        rules = previous.rules
        rebuild(assignment, previous, base.partial)
    else:
        request = replace(previous.request, seed=request.seed)
        rules = inherit_rules(previous, rules, assignment)
        shares = request if base.grow_test and not rules.holdout else request.without_test()
        previous.restore(assignment)
        _exclude_by_rules(assignment, rules, pairs, pictures)
        follow_groups(assignment, previous, rules, base.grow_test)
        _fill_parts(assignment, shares, rules)

    leaks = _leaks(assignment, pairs)
    links: tuple[NewLink, ...] = ()
    if not leaks.clean:
        links = new_links(assignment, leaks, later=~previous.listed)
        if not base.exclude_leaks:
            raise leak_error(base.name, links)
        exclude_leaks(assignment)
        leaks = _leaks(assignment, pairs)
    added = int((assignment.placed & ~previous.placed).sum())
    changes = Changes(base.name, base.table.parameters["fingerprint"], base.shared, added, previous.differences, links)
    return _finish(assignment, leaks, request, rules, balance(assignment, shares, inherited=True), inputs, changes)


def _exclude_by_rules(assignment: Assignment, rules: Rules, pairs: pd.DataFrame, pictures: Pictures) -> None:
    _exclude_unchosen(assignment, rules)
    _exclude_around_holdout(assignment, rules)
    if rules.dedupe:
        dedupe(assignment, pairs, pictures, rules.conflicts)


def _fill_parts(assignment: Assignment, request: Request, rules: Rules) -> None:
    _hold_out(assignment, rules)
    _keep_to_training(assignment, rules)
    stratify(assignment, request)


def _exclude_unchosen(assignment: Assignment, rules: Rules) -> None:
    if not rules.datasets:
        return
    chosen = assignment.having("dataset", *rules.datasets, *rules.holdout, *rules.train_only)
    assignment.exclude(~chosen, UNCHOSEN, f"{NOT_CHOSEN}.")
    assignment.count_as(~chosen, UNCHOSEN)  # their errors are no concern of this split


def _exclude_around_holdout(assignment: Assignment, rules: Rules) -> None:
    """Exclude what is linked to a held-out dataset, and what is in one but may only train.

    A link to a sample that is excluded counts too, since it may yet be repaired.
    """
    held_out = assignment.having("dataset", *rules.holdout)
    for dataset in rules.holdout:
        linked = assignment.linked_to(assignment.having("dataset", dataset)) & ~held_out
        reason = f"{LINKED} the held-out dataset {dataset} by a duplicate, a patient or a series."
        assignment.exclude(linked, "linked to held-out data", reason)
    for why, chosen in training_only(assignment, rules).items():
        reason = f"It may only train, as {why}, but its dataset is held out."
        assignment.exclude(chosen & held_out, "unable to train", reason)


def _hold_out(assignment: Assignment, rules: Rules) -> None:
    """Make the held-out datasets the test part. One with no usable image is refused."""
    assignment.put(assignment.having("dataset", *rules.holdout), TEST)
    for dataset in rules.holdout:
        own = assignment.having("dataset", dataset)
        if own.any() and not (assignment.place[own] == TEST).any():
            example = assignment.reason[own][0]
            raise BusdataError(
                f"{dataset} cannot be held out, since all its images are excluded. For one: {example} "
                "Change that, or hold out another dataset."
            )


def _keep_to_training(assignment: Assignment, rules: Rules) -> None:
    """Put the samples that may only train in train. Their groups go along, so that nothing is lost or leaks."""
    kept = np.zeros(len(assignment.samples), bool)
    for why, chosen in training_only(assignment, rules).items():
        assignment.put(chosen, TRAIN, f"{KEPT}, as {why}.")
        kept |= chosen & ~assignment.excluded
    if kept.any():
        assignment.put(assignment.linked_to(kept), TRAIN, f"{KEPT}, as it is linked to an image that may only train.")


def _leaks(assignment: Assignment, pairs: pd.DataFrame) -> Leaks:
    return find_leaks(assignment.samples, pairs, assignment.rows())


def _finish(
    assignment: Assignment,
    leaks: Leaks,
    request: Request,
    rules: Rules,
    balanced: Balance,
    inputs: Mapping[str, str],
    changes: Changes | None = None,
) -> NewSplit:
    if not leaks.clean:
        raise RuntimeError(f"The new split leaks {leaks.leaking} samples, which is a fault in busdata.")
    origin = changes.fingerprint if changes else None
    parameters = {"request": asdict(request), "rules": asdict(rules), "origin": origin}
    table = split_table(assignment.rows(), assignment.samples, inputs, parameters)
    return NewSplit(table, request, rules, balanced, assignment.exclusions, leaks.without_patients, changes)
