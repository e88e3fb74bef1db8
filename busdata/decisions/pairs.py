"""What decisions do to pairs: confirm them, reject them, and find those that a rejected pair stood in for."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from busdata.decisions.sheet import FILE_NAME
from busdata.decisions.tracing import PairDecisions, TracedDecision, in_force
from busdata.duplicates.candidates import Proposer
from busdata.duplicates.fingerprint import Frames
from busdata.duplicates.groups import linked_units, unit_ids
from busdata.duplicates.pairs import find_pairs
from busdata.duplicates.search import LARGEST_SMALL_GROUP
from busdata.duplicates.verify import verify
from busdata.findings import Finding
from busdata.store.cache import Cache

Pair = dict[str, Any]  # a row of pairs.parquet

_PAST_TENSE = {"confirm": "confirmed", "reject": "rejected"}


def decide_pairs(decisions: Sequence[TracedDecision], samples: pd.DataFrame, pairs: list[Pair]) -> list[Pair]:
    """Mark the detected pairs, and add the confirmed ones that were not detected, as unproven same views."""
    decided = PairDecisions(in_force(decisions, "confirm", "reject"))
    if not decided.decisions:
        return pairs
    pixels = _pixel_hashes(samples)
    marked, detected = [], set()
    for pair in pairs:
        numbers = decided.between([pixels[pair["a"]]], [pixels[pair["b"]]])
        detected.update(numbers)
        mark = _PAST_TENSE[decided.decisions[numbers[0]].written.verb] if numbers else None
        marked.append(pair | {"decision": mark})

    undetected = set()
    for number, decision in enumerate(decided.decisions):
        if decision.written.verb == "confirm" and number not in detected:
            undetected.add(tuple(sorted(_first_sample_ids(decision, samples))))
    return marked + [{"a": a, "b": b, "kind": "same-view", "decision": "confirmed"} for a, b in undetected]


def binding_and_rejected(pairs: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Separate the pairs that bind from the rejected ones."""
    rejected = pairs["decision"].isin(["rejected"])
    return pairs[~rejected].reset_index(drop=True), pairs[rejected].reset_index(drop=True)


def check_rejections(
    decisions: Sequence[TracedDecision], samples: pd.DataFrame, pairs: pd.DataFrame
) -> Iterator[Finding]:
    """Report the rejections that do not part their two samples, or that had nothing to part."""
    rejections = PairDecisions(in_force(decisions, "reject"))
    if not rejections.decisions:
        return
    binding, rejected = binding_and_rejected(pairs)
    pixels = _pixel_hashes(samples)
    detected = set()
    for first_id, second_id in rejected[["a", "b"]].to_numpy():
        detected.update(rejections.between([pixels[first_id]], [pixels[second_id]]))

    group = linked_units(samples, binding)
    for number, rejection in enumerate(rejections.decisions):
        a, b = rejection.targets
        lead = f"{FILE_NAME}, line {rejection.written.line} rejects {a.name} and {b.name}, but"
        if group[a.rows[0]] == group[b.rows[0]]:
            check = "still-linked"
            message = f"{lead} other pairs still join them, so splits keep them together. Look at those pairs too."
        elif number not in detected:
            check = "unmatched-decision"
            message = f"{lead} no such pair is detected. Correct or remove the line."
        else:
            continue
        sample = samples.iloc[a.rows[0]]
        sample_id, other_id = _first_sample_ids(rejection, samples)
        yield Finding(check, message, sample["path"], sample_id, other_id, sample["dataset"])


def search_cut_groups(
    decisions: Sequence[TracedDecision], samples: pd.DataFrame, pairs: list[Pair], cache: Cache
) -> list[Pair]:
    """Add to the detected `pairs` any further ones between the pieces into which rejections cut a group.

    The search stops comparing the members of a large group once they are joined, so a rejected pair may be all that the
    table holds of many true links.
    """
    rejections = PairDecisions(in_force(decisions, "reject"))
    if not rejections.decisions:
        return pairs
    pixels = _pixel_hashes(samples)
    samples = samples.assign(unit=unit_ids(samples), group=linked_units(samples, _pair_table(pairs)))
    found = {(pair["a"], pair["b"]): pair for pair in pairs}
    searched: set[tuple[str, str]] = set()
    while True:
        binding = [pair for (a, b), pair in found.items() if not rejections.between([pixels[a]], [pixels[b]])]
        in_pieces = samples.assign(piece=linked_units(samples, _pair_table(binding)))
        due: set[tuple[str, str]] = set()
        for group in _cut_groups(in_pieces):
            due |= _units_across_pieces(group, rejections, cache) - searched
        if not due:
            return list(found.values())
        for two_units in sorted(due):
            for pair in find_pairs(samples[samples["unit"].isin(two_units)], "default", cache):
                found.setdefault((pair["a"], pair["b"]), pair)
        searched |= due


def _cut_groups(samples: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Give the usable frames of each group that has come apart, and is large enough to have been searched in part."""
    has_come_apart = samples.groupby("group")["piece"].transform("nunique") > 1
    frames = samples[has_come_apart & samples["blank"].isin([False])].drop_duplicates("pixel_hash")
    for _, group in frames.groupby("group"):
        if len(group) > LARGEST_SMALL_GROUP and group["unit"].nunique() > 2:
            yield group.sort_values(["frame_index", "pixel_hash"], ignore_index=True)


def _units_across_pieces(group: pd.DataFrame, rejections: PairDecisions, cache: Cache) -> set[tuple[str, str]]:
    """Find the stills and series, in different pieces of a group, that have a proven frame in common."""
    hashes, units = group["pixel_hash"].tolist(), group["unit"].tolist()
    series = [rows.index.tolist() for _, rows in group.groupby("unit") if len(rows) > 1]
    frames = Frames(hashes, group["phash"].tolist(), series, cache)
    proposer = Proposer(frames)
    pieces = pd.factorize(group["piece"])[0]

    candidates = proposer.propose(np.flatnonzero(proposer.is_key), pieces)
    due = [(a, b) for a, b in candidates if not rejections.between([hashes[a]], [hashes[b]])]
    linked = set()
    for (a, b), proof in verify(frames, proposer.landmarks, due).items():
        if not proof.doubt:  # a doubted pair never ends the search, so none was missed
            linked.add((min(units[a], units[b]), max(units[a], units[b])))
    return linked


def _pair_table(pairs: list[Pair]) -> pd.DataFrame:
    return pd.DataFrame(pairs, columns=["a", "b"])


def _pixel_hashes(samples: pd.DataFrame) -> dict[str, str]:
    """Map each sample's id to its pixel hash."""
    return dict(zip(samples["sample_id"].tolist(), samples["pixel_hash"].fillna("").tolist(), strict=True))


def _first_sample_ids(decision: TracedDecision, samples: pd.DataFrame) -> list[str]:
    return [samples["sample_id"].iloc[target.rows[0]] for target in decision.targets]
