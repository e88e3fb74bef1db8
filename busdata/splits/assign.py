"""Making a split: whole groups only, stratified by dataset and label."""

import numpy as np
import pandas as pd

from busdata.errors import BusdataError
from busdata.splits.goal import Integers
from busdata.splits.request import Request
from busdata.splits.search import place

GROSS_FACTOR = 2  # a part with under half or over twice its share is not the part that was asked for
GROSS_MISS = 0.05  # unless all parts are this close, as when each fold is one patient


def assign(samples: pd.DataFrame, groups: pd.DataFrame, findings: pd.DataFrame, request: Request) -> pd.DataFrame:
    """The `part`, `fold` and `reason` of each sample, in the order and with the index of `samples`."""
    # Every code below follows from the sorted ids, so neither the order of rows nor the groups' numbers matter.
    rows = samples[["sample_id", "dataset", "label"]].reset_index(drop=True).sort_values("sample_id")
    reasons = _exclusions(rows["sample_id"], findings)
    usable = rows[reasons.isna()]
    group = _codes(split_groups(usable["sample_id"], groups))
    _require_enough(group, len(rows) - len(usable), request)

    targets = request.targets
    shares = np.array([target.share for target in targets])
    chosen = place(group, _codes(usable["dataset"]), _codes(usable["label"]), shares, request.seed)[group]
    _require_close(chosen, group, usable["sample_id"], request)

    places = pd.DataFrame(
        {
            "part": [*(target.part for target in targets), "excluded"],
            "fold": pd.array([*(target.fold for target in targets), None], dtype="Int64"),
        }
    )
    row_place = np.full(len(rows), len(targets))
    row_place[usable.index] = chosen
    split = places.take(row_place).reset_index(drop=True).assign(reason=reasons).set_axis(samples.index)
    split.insert(0, "sample_id", samples["sample_id"].array)
    return split


def split_groups(sample_ids: "pd.Series[str]", groups: pd.DataFrame) -> "pd.Series[int]":
    """The `split_group` of each of the samples."""
    found = sample_ids.map(groups.set_index("sample_id")["split_group"])
    if found.hasnans:
        missing = sample_ids[found.isna()]
        raise BusdataError(
            f"The audit does not cover {len(missing):,} of the samples, such as {missing.iloc[0]}. Run busdata audit."
        )
    return found


def _codes(column: "pd.Series[str] | pd.Series[int]") -> Integers:
    return pd.factorize(column, use_na_sentinel=False)[0]


def _exclusions(sample_ids: "pd.Series[str]", findings: pd.DataFrame) -> "pd.Series[str]":
    """The messages of each sample's errors; null without one."""
    errors = findings.loc[findings["severity"] == "error", ["sample_id", "message"]].dropna().drop_duplicates()
    messages: dict[str, list[str]] = {}
    for sample_id, message in errors.itertuples(index=False):
        messages.setdefault(sample_id, []).append(message)
    return sample_ids.map({key: " ".join(sorted(texts)) for key, texts in messages.items()}).astype("string")


def _require_enough(group: Integers, excluded: int, request: Request) -> None:
    if not len(group):
        raise BusdataError(
            f"There is no usable image to split ({excluded:,} excluded for errors). "
            "Ingest a dataset, or fix the errors that busdata audit lists."
        )
    count, needed = group.max() + 1, len(request.targets)
    if count < needed:
        raise BusdataError(
            f"Cannot split into {request}: that takes {needed:,} groups, and the {len(group):,} usable images form "
            f"only {count:,}. Duplicates and the images of one patient or series stay together. {_way_out(count)}"
        )


def _require_close(chosen: Integers, group: Integers, sample_ids: "pd.Series[str]", request: Request) -> None:
    targets = request.targets
    wanted = np.array([target.share for target in targets])
    counts = np.bincount(chosen, minlength=len(targets))
    shares = counts / len(chosen)
    factors = np.maximum(shares / wanted, wanted / shares)
    if factors.max() <= GROSS_FACTOR or abs(shares - wanted).max() <= GROSS_MISS:
        return
    worst, sizes = int(factors.argmax()), np.bincount(group)
    raise BusdataError(
        f"Cannot split into {request}: {targets[worst].name} would hold {counts[worst]:,} of {len(group):,} images "
        f"({shares[worst]:.1%}, not {wanted[worst]:.1%}). They form {len(sizes):,} groups that must stay whole, and "
        f"the largest, with {sample_ids[group == sizes.argmax()].iloc[0]}, holds {sizes.max():,} "
        f"({sizes.max() / len(group):.1%}). {_way_out(len(sizes))}"
    )


def _way_out(groups: int) -> str:
    other = "ask for fewer parts or other ratios, " if groups > 1 else ""
    return f"Add data, {other}or check the patient ids and the groups in report.html."
