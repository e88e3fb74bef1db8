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
    Draft,
    bound,
)
from busdata.splits.balance import Balance, balance
from busdata.splits.dedupe import dedupe
from busdata.splits.extend import (
    NewLink,
    Origin,
    Source,
    accept_errors,
    exclude_leaks,
    follow,
    inherit,
    new_links,
    rebuild,
    refusal,
)
from busdata.splits.leaks import Leaks, find_leaks
from busdata.splits.previous import Earlier
from busdata.splits.request import Request, Rules, training_only
from busdata.splits.stored import split_table
from busdata.splits.stratify import deal
from busdata.store.tables import Table

Step = Callable[[Draft], None]


def usable(
    samples: pd.DataFrame, groups: pd.DataFrame, findings: pd.DataFrame, unwanted: Collection[str] = ()
) -> Draft:
    """A draft in which each sample with errors is excluded, with their messages as the reason.

    The `unwanted`, which the user has excluded, are among the errors, and are counted apart.
    """
    errors = findings.loc[findings["severity"] == "error", ["sample_id", "message"]].dropna().drop_duplicates()
    messages: dict[str, list[str]] = {}
    for sample_id, message in errors.itertuples(index=False):
        messages.setdefault(sample_id, []).append(message)
    draft = Draft.of(samples, groups)
    draft.exclude_each({sample: " ".join(sorted(texts)) for sample, texts in messages.items()}, ERRORS)
    draft.count_as(draft.having("sample_id", *unwanted), DECIDED)
    return draft


def complete(draft: Draft, request: Request, rules: Rules, dedupe: Step, follow: Step | None = None) -> None:
    """Settle the open samples. In an extension, `follow` sends them after their groups."""
    exclude_unchosen(draft, rules)
    shield_holdout(draft, rules)
    if rules.dedupe:
        dedupe(draft)
    if follow:
        follow(draft)
    hold_out(draft, rules)
    keep_to_training(draft, rules)
    deal(draft, request)


@dataclass(frozen=True)
class Made:
    table: Table
    request: Request
    rules: Rules
    balance: Balance
    exclusions: dict[str, int]  # by cause
    without_patients: tuple[str, ...]
    origin: Origin | None


@dataclass(frozen=True)
class Plan:
    request: Request
    rules: Rules
    source: Source | None = None

    def make(
        self,
        draft: Draft,
        pairs: pd.DataFrame,
        preview: Callable[[str], Grey],
        inputs: Mapping[str, str],
    ) -> Made:
        """The draft has so far excluded only the samples with errors and those that the user excluded.

        No split is returned that leaks.
        """
        source, request, rules = self.source, self.request, self.rules

        def thin(draft: Draft) -> None:
            dedupe(draft, pairs, preview, rules.conflicts)

        if source is None:
            complete(draft, request, rules, thin)
            return _made(draft, _check(draft, pairs), request, rules, balance(draft, request), inputs)

        earlier = Earlier.find(source.table, draft)
        draft = bound(draft, earlier.listed_group)
        if source.shared:
            earlier = accept_errors(draft, earlier)
            request, rules = earlier.request, earlier.rules
            rebuild(draft, earlier, source.partial)
            dealt = request
        else:
            request, rules = replace(earlier.request, seed=request.seed), inherit(earlier, rules, draft)
            dealt = request if source.grow_test and not rules.holdout else request.without_test()
            earlier.restore(draft)
            complete(draft, dealt, rules, thin, lambda draft: follow(draft, earlier, rules, source.grow_test))
        leaks, links = _mend(draft, pairs, source, earlier)
        added = int((draft.placed & (earlier.place == EXCLUDED)).sum())
        origin = Origin(
            source.name, source.table.parameters["fingerprint"], source.shared, added, earlier.differences, links
        )
        return _made(draft, leaks, request, rules, balance(draft, dealt, inherited=True), inputs, origin)


def _check(draft: Draft, pairs: pd.DataFrame) -> Leaks:
    return find_leaks(draft.samples, pairs, draft.rows())


def _mend(draft: Draft, pairs: pd.DataFrame, source: Source, earlier: Earlier) -> tuple[Leaks, tuple[NewLink, ...]]:
    if (leaks := _check(draft, pairs)).clean:
        return leaks, ()
    links = new_links(draft, leaks, ~earlier.listed)
    if not source.exclude_leaks:
        raise refusal(source.name, links)
    exclude_leaks(draft)
    return _check(draft, pairs), links


def _made(
    draft: Draft,
    leaks: Leaks,
    request: Request,
    rules: Rules,
    met: Balance,
    inputs: Mapping[str, str],
    origin: Origin | None = None,
) -> Made:
    if not leaks.clean:
        raise RuntimeError(f"The new split leaks {leaks.leaking} samples, which is a fault in busdata.")
    parameters = {"request": asdict(request), "rules": asdict(rules), "origin": origin and origin.fingerprint}
    table = split_table(draft.rows(), draft.samples, inputs, parameters)
    return Made(table, request, rules, met, draft.exclusions, leaks.without_patients, origin)


def exclude_unchosen(draft: Draft, rules: Rules) -> None:
    if rules.datasets:
        chosen = draft.having("dataset", *rules.datasets, *rules.holdout, *rules.train_only)
        draft.exclude(~chosen, UNCHOSEN, f"{NOT_CHOSEN}.")
        draft.count_as(~chosen, UNCHOSEN)  # their errors are no concern of this split


def shield_holdout(draft: Draft, rules: Rules) -> None:
    """Exclude what is linked to a held-out dataset, even to a sample that is excluded and may yet be repaired."""
    held = draft.having("dataset", *rules.holdout)
    for dataset in rules.holdout:
        linked = draft.linked_to(draft.having("dataset", dataset)) & ~held
        reason = f"{LINKED} the held-out dataset {dataset} by a duplicate, a patient or a series."
        draft.exclude(linked, "linked to held-out data", reason)
    for cause, chosen in training_only(draft, rules).items():
        draft.exclude(chosen & held, "unable to train", f"It may only train, as {cause}, but its dataset is held out.")


def hold_out(draft: Draft, rules: Rules) -> None:
    draft.settle(draft.having("dataset", *rules.holdout), TEST)
    for dataset in rules.holdout:
        own = draft.having("dataset", dataset)
        if own.any() and not (draft.place[own] == TEST).any():
            raise BusdataError(
                f"{dataset} cannot be held out, since all its images are excluded. For one: {draft.reason[own][0]} "
                "Change that, or hold out another dataset."
            )


def keep_to_training(draft: Draft, rules: Rules) -> None:
    """A sample that may only train takes its group along, so that nothing is lost and nothing leaks."""
    kept = {cause: chosen & (draft.place != EXCLUDED) for cause, chosen in training_only(draft, rules).items()}
    for cause, chosen in kept.items():
        draft.settle(chosen, TRAIN, f"{KEPT}, as {cause}.")
    for chosen in kept.values():
        draft.settle(draft.linked_to(chosen), TRAIN, f"{KEPT}, as it is linked to an image that may only train.")
