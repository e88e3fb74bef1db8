"""Find the clean split that is nearest to a leaking one."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from busdata.arrays import Integers
from busdata.checks.samples import samples_with
from busdata.errors import BusdataError
from busdata.findings import UNCOMPARED
from busdata.splits.assignment import LINKED
from busdata.splits.leaks import find_leaks, linked_groups, part_name
from busdata.splits.previous import EXCLUDED_BY_AUTHOR
from busdata.splits.request import Rules
from busdata.splits.split import Resolved, Split
from busdata.splits.stored import split_table
from busdata.splits.verdict import Fix
from busdata.store.tables import Table


@dataclass(frozen=True)
class FixedRows:
    """A clean split's rows, and how many samples differ from the leaking one."""

    rows: pd.DataFrame  # sample_id, part, fold and reason, for every sample
    moved: int  # to another part or fold; a sample that was in two is moved out of one
    beside_test: int  # excluded, since they are linked to the test part
    faulty: int  # excluded for an error finding
    withdrawn: int  # taken out of any part, since the user has excluded them
    uncompared: int  # taken out of any part, since they cannot be compared


def nearest_clean(
    split: Resolved,
    pairs: pd.DataFrame,
    errors: pd.DataFrame,
    excluded: Collection[str],
    inputs: Mapping[str, str],
    name: str,
    path: Path,
) -> tuple[Table, Fix]:
    """Make the table of the clean split that is to be stored under `name` at `path`, and say how it differs."""
    samples, stored = split.samples, split.stored
    leaking_rows, note = as_one_split([stored.among(samples)] if stored else split.rounds)
    fixed = fix_rows(leaking_rows, linked_groups(samples, pairs), errors, excluded, samples_with(errors, *UNCOMPARED))
    after = find_leaks(samples, pairs, fixed.rows)
    if not after.clean:
        raise RuntimeError(f"The fixed split leaks {after.leaking} samples, which is a fault in busdata.")

    used_ids = leaking_rows["sample_id"][leaking_rows["part"] != "excluded"]
    used_datasets = samples["dataset"][samples["sample_id"].isin(used_ids)].unique()
    rules = asdict(Rules(datasets=tuple(used_datasets)))
    rows = fixed.rows
    if stored:  # its own rules and reasons say what an extension may bring back
        rules = stored.parameters.get("rules", rules)
        excluded_before = stored.rows[stored.rows["part"] == "excluded"]
        old_reason = rows["sample_id"].map(excluded_before.set_index("sample_id")["reason"])
        rows = rows.assign(reason=old_reason.astype("str").fillna(rows["reason"]))
    rounds = [one.round for one in split.rounds if one.round]
    table = split_table(rows, samples, inputs, {"fixes": Path(split.name).name, "rounds": rounds, "rules": rules})
    counts = fixed.moved, fixed.beside_test, fixed.faulty, fixed.withdrawn, fixed.uncompared
    return table, Fix(name, path, after.parts, *counts, note)


def as_one_split(rounds: Sequence[Split]) -> tuple[pd.DataFrame, str | None]:
    """Turn the rounds of a cross-validation into folds from 0. Returns the rows, and a sentence on what that loses."""
    if len(rounds) == 1:
        rows = rounds[0].rows[["sample_id", "part", "fold"]]
        from_zero = rows["fold"].rank(method="dense") - 1
        return rows.assign(fold=from_zero.astype("Int64")), None

    test_parts = {frozenset(one.rows["sample_id"][one.rows["part"] == "test"]) for one in rounds}
    rotating_part = "val" if len(test_parts) == 1 else "test"
    rows = pd.concat([one.rows.assign(turn=turn) for turn, one in enumerate(rounds)], ignore_index=True)
    rotating = rows[rows["part"] == rotating_part]
    rest = rows[rows["part"] != rotating_part]
    rest = rest[(rest["part"] == "test") | ~rest["sample_id"].isin(rotating["sample_id"])]

    all_take_turns = rotating_part == "val" or (rest["part"] == "excluded").all()
    has_folds = rows["fold"].notna().any()
    one_scheme = len({one.scheme for one in rounds}) == 1
    if not rotating["sample_id"].is_unique or not all_take_turns or has_folds or not one_scheme:
        raise BusdataError(
            f"The {len(rounds)} rounds are not the folds of one cross-validation, so they make no single split. "
            f"Choose what to fix with --round: {', '.join(_round_choices(rounds))}."
        )
    folds = rotating.assign(part="train", fold=rotating["turn"].astype("Int64"))
    note = None
    if rotating_part == "test" and (rows["part"] == "val").any():
        note = "The rounds' test parts became the folds, without their inner val parts; --round keeps one round whole."
    return pd.concat([folds, rest]).drop(columns="turn").drop_duplicates(), note


def _round_choices(rounds: Sequence[Split]) -> list[str]:
    """What --round may name: the schemes if there are several, and otherwise the rounds."""
    schemes = list(dict.fromkeys(one.scheme for one in rounds if one.scheme))
    if len(schemes) > 1:
        return schemes
    return list(dict.fromkeys(one.round for one in rounds))


def fix_rows(
    split: pd.DataFrame,
    groups: "pd.Series[int]",
    errors: pd.DataFrame,
    excluded_by_user: Collection[str] = (),
    uncompared: Collection[str] = (),
) -> FixedRows:
    """Make a split's rows clean. The test part stays, what is linked to it is excluded, and the fewest others move.

    Args:
        split: The sample_id, part and fold of each row.
        groups: By sample id, a number that linked samples share.
        errors: A sample_id and a message for each error.
        excluded_by_user: These are among the errors, and leave even the test part.
        uncompared: So are these, and so do they.
    """
    used = split[split["part"] != "excluded"]
    used = used.assign(group=used["sample_id"].map(groups))
    was_test = used[used["part"] == "test"]
    not_test = used[used["part"] != "test"]
    leaves_test = was_test["sample_id"].isin([*excluded_by_user, *uncompared])
    test, withdrawn = was_test[~leaves_test], was_test[leaves_test]
    if len(withdrawn) and test.empty:
        if withdrawn["sample_id"].isin(list(excluded_by_user)).all():
            cause = "You have excluded the whole test part. Undo that"
        else:
            cause = "No image that is left in the test part can be compared. Keep some in decisions.csv"
        raise BusdataError(f"{cause}, or make a new split with busdata split.")

    others = not_test[~not_test["sample_id"].isin(was_test["sample_id"])]
    is_linked = others["group"].isin(test["group"])
    has_error = others["sample_id"].isin(errors["sample_id"])
    linked = others[is_linked]
    unusable = others[~is_linked & has_error]
    kept = _gather_groups(others[~is_linked & ~has_error], set(_part_names(not_test)))

    partners = test.sort_values("sample_id").groupby("group")["sample_id"].first()
    messages = errors.groupby("sample_id")["message"].first()
    candidates = [  # a sample's first row is the one that counts
        test,
        kept,
        _excluded(linked, [f"{LINKED} {partners[group]} in test." for group in linked["group"]]),
        _excluded(unusable, [messages[sample] for sample in unusable["sample_id"]]),
        _excluded(withdrawn, [messages[sample] for sample in withdrawn["sample_id"]]),
        _excluded(split, EXCLUDED_BY_AUTHOR),
        _excluded(pd.DataFrame({"sample_id": groups.index}), "The split that was fixed does not list it."),
    ]
    rows = pd.concat(candidates).drop_duplicates("sample_id").sort_values("sample_id", ignore_index=True)

    moved = kept["sample_id"][kept["reason"].notna()]
    also_outside_test = test["sample_id"].isin(not_test["sample_id"])
    with_errors = {*unusable["sample_id"], *withdrawn["sample_id"]}
    by_user = with_errors.intersection(excluded_by_user)
    not_compared = with_errors.intersection(uncompared) - by_user
    return FixedRows(
        rows[["sample_id", "part", "fold", "reason"]].astype({"fold": "Int64", "reason": "str"}),
        moved=moved.nunique() + int(also_outside_test.sum()),
        beside_test=linked["sample_id"].nunique(),
        faulty=len(with_errors - by_user - not_compared),
        withdrawn=len(by_user),
        uncompared=len(not_compared),
    )


def _excluded(rows: pd.DataFrame, reason: str | list[str]) -> pd.DataFrame:
    return rows.assign(part="excluded", fold=None, reason=reason)


def _part_names(rows: pd.DataFrame) -> list[str]:
    return list(map(part_name, rows["part"], rows["fold"]))


def _gather_groups(rows: pd.DataFrame, wanted: set[str]) -> pd.DataFrame:
    """Move each group into one part or fold, and leave none of the `wanted` ones empty."""
    rows = rows.sort_values(["part", "fold", "sample_id"], ignore_index=True)
    part, names = pd.factorize(pd.Series(_part_names(rows), dtype="str"))
    group_numbers, group = np.unique(rows["group"], return_inverse=True)
    if len(names) < len(wanted) or len(group_numbers) < len(wanted):
        raise BusdataError(
            f"No clean split is near this one: too little is left to fill {', '.join(sorted(wanted))} once linked "
            "images are together and apart from the test part. Make a new one with busdata split."
        )
    listed_twice = rows["sample_id"].duplicated(keep=False).to_numpy()
    weight = np.where(listed_twice, 1 / (len(rows) + 1), 1)  # a sample that is listed twice moves in any case
    staying = np.zeros((group.max() + 1, len(names)))
    np.add.at(staying, (group, part), weight)
    destination = _destinations(staying)[group]

    _, first_row_of_part = np.unique(part, return_index=True)
    places = rows[["part", "fold"]].iloc[first_row_of_part[destination]].reset_index(drop=True)
    reason = "Moved from " + names[part].to_series(rows.index) + " to join what it is linked to."
    rows = rows.assign(part=places["part"], fold=places["fold"], reason=reason.where(destination != part))
    return rows.sort_values("reason")


def _destinations(staying: NDArray[np.float64]) -> Integers:
    """Choose each group's part: the one in which most of it stays, and of several the one that has lost most so far.

    `staying[group, part]` is how much of a group is in a part.
    """
    parts = staying.shape[1]
    most = staying.max(axis=1, keepdims=True)
    is_best = staying == most
    destination = is_best.argmax(axis=1)
    tied = is_best.sum(axis=1) > 1
    sizes = staying.sum(axis=1)
    gained = np.bincount(destination[~tied], sizes[~tied], parts) - staying[~tied].sum(axis=0)
    for group in np.flatnonzero(tied):
        destination[group] = np.where(is_best[group], gained, np.inf).argmin()
        gained -= staying[group]
        gained[destination[group]] += sizes[group]
    if len(np.unique(destination)) < parts:  # each part is then given the group that costs least to put there
        from scipy.optimize import linear_sum_assignment

        chosen_groups, their_parts = linear_sum_assignment(most - staying)
        destination[chosen_groups] = their_parts
    return np.asarray(destination, np.intp)
