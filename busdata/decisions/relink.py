"""Links that a rejected pair stood in for.

The search stops comparing the members of a large group once they are joined, so one pair may be all that the table
holds of many true links. Where rejections cut such a group, its pieces are searched against each other.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from busdata.decisions.pairs import Pair, pixel_hashes
from busdata.decisions.rulings import DecidedPairs, Ruling, in_force
from busdata.duplicates.candidates import Proposer
from busdata.duplicates.fingerprint import Frames
from busdata.duplicates.groups import linked_units, unit_ids
from busdata.duplicates.pairs import LARGEST_SMALL_GROUP, find_pairs
from busdata.duplicates.series import key_frames
from busdata.duplicates.verify import prove
from busdata.store.cache import Cache


def relink(rulings: Sequence[Ruling], samples: pd.DataFrame, pairs: list[Pair], cache: Cache) -> list[Pair]:
    """The detected `pairs`, and any further ones between the pieces that rejections leave."""
    if not (rejected := DecidedPairs(in_force(rulings, "reject"))).rulings:
        return pairs
    pixels = pixel_hashes(samples)

    def pieces(found: list[Pair]) -> pd.DataFrame:
        live = [pair for pair in found if not rejected.between([pixels[pair["a"]]], [pixels[pair["b"]]])]
        return samples.assign(piece=linked_units(samples, _ends(live)))

    samples = samples.assign(unit=unit_ids(samples), group=linked_units(samples, _ends(pairs)))
    found = {(pair["a"], pair["b"]): pair for pair in pairs}
    tried: set[tuple[str, str]] = set()
    while (
        units := {two for group in _cut(pieces([*found.values()])) for two in _bridges(group, rejected, cache)} - tried
    ):
        tried |= units
        for two in sorted(units):
            for pair in find_pairs(samples[samples["unit"].isin(two)], "default", cache):
                found.setdefault((pair["a"], pair["b"]), pair)
    return list(found.values())


def _ends(pairs: list[Pair]) -> pd.DataFrame:
    return pd.DataFrame(pairs, columns=["a", "b"])


def _cut(samples: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The usable frames of each group that has come apart, and is large enough to have been searched only in part."""
    cut = samples[(samples.groupby("group")["piece"].transform("nunique") > 1) & samples["blank"].isin([False])]
    for _, group in cut.drop_duplicates("pixel_hash").groupby("group"):
        if len(group) > LARGEST_SMALL_GROUP and group["unit"].nunique() > 2:
            yield group.sort_values(["frame_index", "pixel_hash"], ignore_index=True)


def _bridges(group: pd.DataFrame, rejected: DecidedPairs, cache: Cache) -> set[tuple[str, str]]:
    """The stills and series, in different pieces, that have a proven frame in common."""
    hashes, units = group["pixel_hash"].tolist(), group["unit"].tolist()
    series = [rows.index.tolist() for _, rows in group.groupby("unit") if len(rows) > 1]
    frames = Frames(hashes, group["phash"].tolist(), series, cache)
    proposer = Proposer(frames)
    asking = np.flatnonzero(key_frames(frames, proposer.gists))
    bridges = set()
    for a, b, pose in sorted(proposer.propose(asking, pd.factorize(group["piece"])[0])):
        two = min(units[a], units[b]), max(units[a], units[b])
        if two not in bridges and not rejected.between([hashes[a]], [hashes[b]]):
            proof = prove(frames.fingerprint(a), frames.fingerprint(b), pose)
            if proof and not proof.doubt:  # a doubted pair never ends the search, so none was missed
                bridges.add(two)
    return bridges
