"""From an audit to a clean split: a new one, an extension of an earlier one, or a shared one rebuilt."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace

import pandas as pd

from busdata.arrays import Grey
from busdata.splits.assign import complete
from busdata.splits.assignment import EXCLUDED, Draft
from busdata.splits.balance import Balance, balance
from busdata.splits.dedupe import dedupe
from busdata.splits.extend import follow, inherit
from busdata.splits.leaks import Leaks, find_leaks
from busdata.splits.listed import bound
from busdata.splits.new_links import NewLink, exclude_leaks, new_links, refusal
from busdata.splits.previous import Differences, Earlier
from busdata.splits.rebuild import accept_errors, rebuild
from busdata.splits.request import Request
from busdata.splits.rules import Rules
from busdata.splits.stored import split_table
from busdata.store.tables import Table


@dataclass(frozen=True)
class Source:
    """An earlier split, and how far the new one may depart from it."""

    name: str
    table: Table
    shared: bool = False  # to be rebuilt, not extended
    partial: bool = False
    grow_test: bool = False
    exclude_leaks: bool = False


@dataclass(frozen=True)
class Origin:
    """How a split relates to the one that it extends or rebuilds."""

    name: str
    fingerprint: str
    shared: bool
    added: int  # samples that had no part there
    differences: Differences
    links: tuple[NewLink, ...]  # that make its parts leak; here their training side is excluded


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
