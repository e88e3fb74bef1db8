"""The clean split that is nearest to a leaking one."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from busdata.arrays import Integers
from busdata.errors import BusdataError
from busdata.splits.assignment import LINKED
from busdata.splits.leaks import find_leaks, linked_groups
from busdata.splits.parts import part_name
from busdata.splits.previous import EXCLUDED_BY_AUTHOR
from busdata.splits.request import Rules
from busdata.splits.split import Resolved, Split
from busdata.splits.stored import split_table
from busdata.splits.verdict import Fix
from busdata.store.tables import Table


@dataclass(frozen=True)
class FixedRows:
    rows: pd.DataFrame  # sample_id, part, fold and reason, for every sample
    moved: int  # to another part or fold; a sample that was in two is moved out of one
    beside_test: int  # excluded, since they are linked to the test part
    faulty: int  # excluded for an error finding
    withdrawn: int  # taken out of any part, since the user has excluded them


def nearest_clean(
    split: Resolved,
    pairs: pd.DataFrame,
    errors: pd.DataFrame,
    excluded: Collection[str],
    inputs: Mapping[str, str],
    name: str,
    path: Path,
) -> tuple[Table, Fix]:
    """The table of the clean split that is to be stored under `name` at `path`, and how it differs from `split`."""
    samples, stored = split.samples, split.stored
    rows, note = as_one_split([stored.among(samples)] if stored else split.rounds)
    fixed_rows = fix_rows(rows, linked_groups(samples, pairs), errors, excluded)
    after = find_leaks(samples, pairs, fixed_rows.rows)
    if not after.clean:
        raise RuntimeError(f"The fixed split leaks {after.leaking} samples, which is a fault in busdata.")
    used = samples["sample_id"].isin(rows["sample_id"][rows["part"] != "excluded"])
    fixed, rules = fixed_rows.rows, asdict(Rules(tuple(samples["dataset"][used].unique())))
    if stored:  # its own rules and reasons say what an extension may bring back
        reasons = stored.rows[stored.rows["part"] == "excluded"].set_index("sample_id")["reason"]
        fixed = fixed.assign(reason=fixed["sample_id"].map(reasons).astype("str").fillna(fixed["reason"]))
        rules = stored.parameters.get("rules", rules)
    rounds = [one.round for one in split.rounds if one.round]
    table = split_table(fixed, samples, inputs, {"fixes": Path(split.name).name, "rounds": rounds, "rules": rules})
    return table, Fix(
        name, path, after.parts, fixed_rows.moved, fixed_rows.beside_test, fixed_rows.faulty, fixed_rows.withdrawn, note
    )


def as_one_split(rounds: Sequence[Split]) -> tuple[pd.DataFrame, str | None]:
    """The rounds of a cross-validation as folds from 0, and a sentence on what that loses."""
    if len(rounds) == 1:
        rows = rounds[0].rows[["sample_id", "part", "fold"]]
        return rows.assign(fold=(rows["fold"].rank(method="dense") - 1).astype("Int64")), None
    tests = {frozenset(one.rows["sample_id"][one.rows["part"] == "test"]) for one in rounds}
    held = "val" if len(tests) == 1 else "test"
    rows = pd.concat([one.rows.assign(turn=turn) for turn, one in enumerate(rounds)], ignore_index=True)
    turns, rest = rows[rows["part"] == held], rows[rows["part"] != held]
    rest = rest[(rest["part"] == "test") | ~rest["sample_id"].isin(turns["sample_id"])]
    divided = turns["sample_id"].is_unique and (held == "val" or (rest["part"] == "excluded").all())
    if not divided or rows["fold"].notna().any() or len({one.scheme for one in rounds}) > 1:
        schemes = [one.scheme for one in rounds if one.scheme]
        names = dict.fromkeys(schemes if len(set(schemes)) > 1 else [one.round for one in rounds])
        raise BusdataError(
            f"The {len(rounds)} rounds are not the folds of one cross-validation, so they make no single split. "
            f"Choose what to fix with --round: {', '.join(names)}."
        )
    folds = turns.assign(part="train", fold=turns["turn"].astype("Int64"))
    inner = held == "test" and (rows["part"] == "val").any()
    note = "The rounds' test parts became the folds, without their inner val parts; --round keeps one round whole."
    return pd.concat([folds, rest]).drop(columns="turn").drop_duplicates(), note if inner else None


def fix_rows(
    split: pd.DataFrame, groups: "pd.Series[int]", errors: pd.DataFrame, excluded_by_user: Collection[str] = ()
) -> FixedRows:
    """The test part stays as it is, and what is linked to it is excluded. The fewest of the others move.

    `groups` numbers the linked samples by their ids, and `errors` has a sample_id and a message for each error.
    Only the `unwanted`, which the user has excluded and so are among the errors, leave the test part.
    """
    used = split[split["part"] != "excluded"].assign(group=lambda rows: rows["sample_id"].map(groups))
    tested = used[used["part"] == "test"]
    leaving = tested["sample_id"].isin(list(excluded_by_user))
    test, withdrawn = tested[~leaving], tested[leaving]
    if len(withdrawn) and test.empty:
        raise BusdataError("You have excluded the whole test part. Undo that, or make a new split with busdata split.")
    others = used[(used["part"] != "test") & ~used["sample_id"].isin(tested["sample_id"])]
    beside = others["group"].isin(test["group"])
    faulty = ~beside & others["sample_id"].isin(errors["sample_id"])
    kept = _gather_groups(others[~beside & ~faulty], set(_part_names(used[used["part"] != "test"])))
    partners = test.sort_values("sample_id").groupby("group")["sample_id"].first()
    messages = errors.groupby("sample_id")["message"].first()
    excluded = [
        others[beside].assign(reason=[f"{LINKED} {partners[one]} in test." for one in others["group"][beside]]),
        others[faulty].assign(reason=[messages[sample] for sample in others["sample_id"][faulty]]),
        withdrawn.assign(reason=[messages[sample] for sample in withdrawn["sample_id"]]),
        split.assign(reason=EXCLUDED_BY_AUTHOR),
        pd.DataFrame({"sample_id": groups.index, "reason": "The split that was fixed does not list it."}),
    ]
    rows = pd.concat([test, kept, *(one.assign(part="excluded", fold=None) for one in excluded)])
    rows = rows.drop_duplicates("sample_id").sort_values("sample_id", ignore_index=True)
    decided = faulty & others["sample_id"].isin(list(excluded_by_user))
    twice = test["sample_id"].isin(used["sample_id"][used["part"] != "test"])
    return FixedRows(
        rows[["sample_id", "part", "fold", "reason"]].astype({"fold": "Int64", "reason": "str"}),
        moved=kept["sample_id"][kept["reason"].notna()].nunique() + int(twice.sum()),
        beside_test=others["sample_id"][beside].nunique(),
        faulty=others["sample_id"][faulty & ~decided].nunique(),
        withdrawn=withdrawn["sample_id"].nunique() + others["sample_id"][decided].nunique(),
    )


def _part_names(rows: pd.DataFrame) -> list[str]:
    return list(map(part_name, rows["part"], rows["fold"]))


def _gather_groups(rows: pd.DataFrame, wanted: set[str]) -> pd.DataFrame:
    """Each group in one of the parts, all of which stay."""
    rows = rows.sort_values(["part", "fold", "sample_id"], ignore_index=True)
    part, names = pd.factorize(pd.Series(_part_names(rows), dtype="str"))
    group = np.unique(rows["group"], return_inverse=True)[1]
    if len(names) < len(wanted) or len(np.unique(group)) < len(wanted):
        raise BusdataError(
            f"No clean split is near this one: too little is left to fill {', '.join(sorted(wanted))} once linked "
            "images are together and apart from the test part. Make a new one with busdata split."
        )
    single = ~rows["sample_id"].duplicated(keep=False).to_numpy()
    staying = np.zeros((group.max() + 1, len(names)))
    np.add.at(staying, (group, part), np.where(single, 1, 1 / (len(rows) + 1)))  # one listed twice moves in any case
    goal = _destinations(staying)[group]
    places = rows[["part", "fold"]].iloc[np.unique(part, return_index=True)[1][goal]].reset_index(drop=True)
    reason = ("Moved from " + names[part].to_series(rows.index) + " to join what it is linked to.").where(goal != part)
    return rows.assign(part=places["part"], fold=places["fold"], reason=reason).sort_values("reason")


def _destinations(staying: NDArray[np.float64]) -> Integers:
    """For each group the part in which most of it stays, and of several the one that has lost most so far."""
    best = staying == staying.max(axis=1, keepdims=True)
    goal, tied = best.argmax(axis=1), best.sum(axis=1) > 1
    sizes = staying.sum(axis=1)
    gained = np.bincount(goal[~tied], sizes[~tied], staying.shape[1]) - staying[~tied].sum(axis=0)
    for group in np.flatnonzero(tied):
        goal[group] = np.where(best[group], gained, np.inf).argmin()
        gained -= staying[group]
        gained[goal[group]] += sizes[group]
    if len(np.unique(goal)) < staying.shape[1]:  # each part is then given the group that costs least to put there
        from scipy.optimize import linear_sum_assignment

        groups, parts = linear_sum_assignment(staying.max(axis=1, keepdims=True) - staying)
        goal[groups] = parts
    return np.asarray(goal, np.intp)
