"""Making a split: the steps that settle its samples, in their order."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, replace

import pandas as pd

from busdata.arrays import Grey
from busdata.errors import BusdataError
from busdata.splits.assignment import (
    DECIDED,
    ERRORS,
    EXCLUDED,
    KEPT,
    LINKED,
    NOT_CHOSEN,
    TEST,
    TRAIN,
    UNCHOSEN,
    Assignment,
    join_listed_groups,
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
    new_links,
    rebuild,
    refusal,
)
from busdata.splits.leaks import Leaks, find_leaks
from busdata.splits.previous import PreviousSplit
from busdata.splits.request import Request, Rules, training_only
from busdata.splits.stored import split_table
from busdata.splits.stratify import stratify
from busdata.store.tables import Table

Step = Callable[[Assignment], None]


def start_assignment(
    samples: pd.DataFrame, groups: pd.DataFrame, findings: pd.DataFrame, excluded_by_user: Collection[str] = ()
) -> Assignment:
    """A draft in which each sample with errors is excluded, with their messages as the reason.

    The `unwanted`, which the user has excluded, are among the errors, and are counted apart.
    """
    errors = findings.loc[findings["severity"] == "error", ["sample_id", "message"]].dropna().drop_duplicates()
    messages: dict[str, list[str]] = {}
    for sample_id, message in errors.itertuples(index=False):
        messages.setdefault(sample_id, []).append(message)
    assignment = Assignment.of(samples, groups)
    assignment.exclude_each({sample: " ".join(sorted(texts)) for sample, texts in messages.items()}, ERRORS)
    assignment.count_as(assignment.having("sample_id", *excluded_by_user), DECIDED)
    return assignment


def complete(
    assignment: Assignment, request: Request, rules: Rules, dedupe: Step, follow_groups: Step | None = None
) -> None:
    """Settle the open samples. In an extension, `follow` sends them after their groups."""
    exclude_unchosen(assignment, rules)
    exclude_around_holdout(assignment, rules)
    if rules.dedupe:
        dedupe(assignment)
    if follow_groups:
        follow_groups(assignment)
    hold_out(assignment, rules)
    keep_to_training(assignment, rules)
    stratify(assignment, request)


@dataclass(frozen=True)
class NewSplit:
    table: Table
    request: Request
    rules: Rules
    balance: Balance
    exclusions: dict[str, int]  # by cause
    without_patients: tuple[str, ...]
    origin: Changes | None


@dataclass(frozen=True)
class Plan:
    request: Request
    rules: Rules
    source: BaseSplit | None = None

    def make(
        self,
        assignment: Assignment,
        pairs: pd.DataFrame,
        preview: Callable[[str], Grey],
        inputs: Mapping[str, str],
    ) -> NewSplit:
        """The draft has so far excluded only the samples with errors and those that the user excluded.

        No split is returned that leaks.
        """
        source, request, rules = self.source, self.request, self.rules

        def thin(assignment: Assignment) -> None:
            dedupe(assignment, pairs, preview, rules.conflicts)

        if source is None:
            complete(assignment, request, rules, thin)
            return _made(assignment, _check(assignment, pairs), request, rules, balance(assignment, request), inputs)

        previous = PreviousSplit.find(source.table, assignment)
        assignment = join_listed_groups(assignment, previous.listed_group)
        if source.shared:
            previous = accept_errors(assignment, previous)
            request, rules = previous.request, previous.rules
            rebuild(assignment, previous, source.partial)
            dealt = request
        else:
            request, rules = replace(previous.request, seed=request.seed), inherit_rules(previous, rules, assignment)
            dealt = request if source.grow_test and not rules.holdout else request.without_test()
            previous.restore(assignment)
            complete(
                assignment,
                dealt,
                rules,
                thin,
                lambda assignment: follow_groups(assignment, previous, rules, source.grow_test),
            )
        leaks, links = _mend(assignment, pairs, source, previous)
        added = int((assignment.placed & (previous.place == EXCLUDED)).sum())
        origin = Changes(
            source.name, source.table.parameters["fingerprint"], source.shared, added, previous.differences, links
        )
        return _made(assignment, leaks, request, rules, balance(assignment, dealt, inherited=True), inputs, origin)


def _check(assignment: Assignment, pairs: pd.DataFrame) -> Leaks:
    return find_leaks(assignment.samples, pairs, assignment.rows())


def _mend(
    assignment: Assignment, pairs: pd.DataFrame, source: BaseSplit, previous: PreviousSplit
) -> tuple[Leaks, tuple[NewLink, ...]]:
    if (leaks := _check(assignment, pairs)).clean:
        return leaks, ()
    links = new_links(assignment, leaks, ~previous.listed)
    if not source.exclude_leaks:
        raise refusal(source.name, links)
    exclude_leaks(assignment)
    return _check(assignment, pairs), links


def _made(
    assignment: Assignment,
    leaks: Leaks,
    request: Request,
    rules: Rules,
    met: Balance,
    inputs: Mapping[str, str],
    origin: Changes | None = None,
) -> NewSplit:
    if not leaks.clean:
        raise RuntimeError(f"The new split leaks {leaks.leaking} samples, which is a fault in busdata.")
    parameters = {"request": asdict(request), "rules": asdict(rules), "origin": origin and origin.fingerprint}
    table = split_table(assignment.rows(), assignment.samples, inputs, parameters)
    return NewSplit(table, request, rules, met, assignment.exclusions, leaks.without_patients, origin)


def exclude_unchosen(assignment: Assignment, rules: Rules) -> None:
    if rules.datasets:
        chosen = assignment.having("dataset", *rules.datasets, *rules.holdout, *rules.train_only)
        assignment.exclude(~chosen, UNCHOSEN, f"{NOT_CHOSEN}.")
        assignment.count_as(~chosen, UNCHOSEN)  # their errors are no concern of this split


def exclude_around_holdout(assignment: Assignment, rules: Rules) -> None:
    """Exclude what is linked to a held-out dataset, even to a sample that is excluded and may yet be repaired."""
    held = assignment.having("dataset", *rules.holdout)
    for dataset in rules.holdout:
        linked = assignment.linked_to(assignment.having("dataset", dataset)) & ~held
        reason = f"{LINKED} the held-out dataset {dataset} by a duplicate, a patient or a series."
        assignment.exclude(linked, "linked to held-out data", reason)
    for cause, chosen in training_only(assignment, rules).items():
        assignment.exclude(
            chosen & held, "unable to train", f"It may only train, as {cause}, but its dataset is held out."
        )


def hold_out(assignment: Assignment, rules: Rules) -> None:
    assignment.put(assignment.having("dataset", *rules.holdout), TEST)
    for dataset in rules.holdout:
        own = assignment.having("dataset", dataset)
        if own.any() and not (assignment.place[own] == TEST).any():
            raise BusdataError(
                f"{dataset} cannot be held out, since all its images are excluded. "
                f"For one: {assignment.reason[own][0]} "
                "Change that, or hold out another dataset."
            )


def keep_to_training(assignment: Assignment, rules: Rules) -> None:
    """A sample that may only train takes its group along, so that nothing is lost and nothing leaks."""
    kept = {
        cause: chosen & (assignment.place != EXCLUDED) for cause, chosen in training_only(assignment, rules).items()
    }
    for cause, chosen in kept.items():
        assignment.put(chosen, TRAIN, f"{KEPT}, as {cause}.")
    for chosen in kept.values():
        assignment.put(assignment.linked_to(chosen), TRAIN, f"{KEPT}, as it is linked to an image that may only train.")
