"""Making a split: the steps that settle its samples, in their order."""

from collections.abc import Callable, Collection

import pandas as pd

from busdata.splits.assignment import DECIDED, ERRORS, Draft
from busdata.splits.request import Request
from busdata.splits.rules import Rules, exclude_unchosen, hold_out, keep_to_training, shield_holdout
from busdata.splits.stratify import deal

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
