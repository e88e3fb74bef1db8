"""What decisions do to pairs."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from busdata.decisions.record import FILE_NAME
from busdata.decisions.rulings import DecidedPairs, Ruling, in_force
from busdata.duplicates.groups import linked_units
from busdata.findings import Finding

Pair = dict[str, Any]


def decide_pairs(rulings: Sequence[Ruling], samples: pd.DataFrame, pairs: list[Pair]) -> list[Pair]:
    """Mark the detected pairs, and add the confirmed ones that were not detected, as unproven same views."""
    if not (decided := DecidedPairs(in_force(rulings, "confirm", "reject"))).rulings:
        return pairs
    pixels = pixel_hashes(samples)
    marked, met = [], set()
    for pair in pairs:
        numbers = decided.between([pixels[pair["a"]]], [pixels[pair["b"]]])
        met.update(numbers)
        marked.append(pair | {"decision": f"{decided.rulings[numbers[0]].decision.verb}ed" if numbers else None})
    undetected = in_force((one for number, one in enumerate(decided.rulings) if number not in met), "confirm")
    ends = {tuple(sorted(_first_samples(ruling, samples))) for ruling in undetected}
    return marked + [{"a": a, "b": b, "kind": "same-view", "decision": "confirmed"} for a, b in ends]


def divide(pairs: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The pairs that bind, and the rejected ones."""
    rejected = pairs["decision"].isin(["rejected"])
    return pairs[~rejected].reset_index(drop=True), pairs[rejected].reset_index(drop=True)


def check_rejections(rulings: Sequence[Ruling], samples: pd.DataFrame, pairs: pd.DataFrame) -> Iterator[Finding]:
    """The rejections that do not part their two samples, or that had nothing to part."""
    if not (decided := DecidedPairs(in_force(rulings, "reject"))).rulings:
        return
    (live, rejected), pixels = divide(pairs), pixel_hashes(samples)
    met = {at for a, b in rejected[["a", "b"]].to_numpy() for at in decided.between([pixels[a]], [pixels[b]])}
    group = linked_units(samples, live)
    for number, ruling in enumerate(decided.rulings):
        a, b = ruling.subjects
        lead = f"{FILE_NAME}, line {ruling.decision.line} rejects {a.mention.name} and {b.mention.name}, but"
        if group[a.rows[0]] == group[b.rows[0]]:
            message = f"{lead} other pairs still join them, so splits keep them together. Look at those pairs too."
            check = "still-linked"
        elif number not in met:
            check, message = "unmatched-decision", f"{lead} no such pair is detected. Correct or remove the line."
        else:
            continue
        first, (sample_id, other_id) = samples.iloc[a.rows[0]], _first_samples(ruling, samples)
        yield Finding(check, message, first["path"], sample_id, other_id, first["dataset"])


def pixel_hashes(samples: pd.DataFrame) -> dict[str, str]:
    """By sample id."""
    return dict(zip(samples["sample_id"].tolist(), samples["pixel_hash"].fillna("").tolist(), strict=True))


def _first_samples(ruling: Ruling, samples: pd.DataFrame) -> list[str]:
    return [samples["sample_id"].iloc[subject.rows[0]] for subject in ruling.subjects]
