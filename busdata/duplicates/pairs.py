"""Build the table of pairs: search the samples' distinct frames, then list the samples behind each pair of frames."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations, product
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from busdata.arrays import Affine, Mask
from busdata.duplicates.align import warp
from busdata.duplicates.fingerprint import Frames
from busdata.duplicates.groups import unit_ids
from busdata.duplicates.search import phash_pairs, proven_pairs
from busdata.duplicates.verify import IDENTICAL, Proof
from busdata.media.masks import unpack_mask
from busdata.parallel import each
from busdata.store.cache import Cache, mask_key
from busdata.store.digests import value_digest

Method = Literal["default", "phash"]

MOST_LISTED = 28  # all pairs of 8 identical images; beyond that a spanning set stands for them


class _Sample(NamedTuple):
    sample_id: str
    mask_hash: str


_Repeats = list[_Sample]  # the samples of one still or one series that hold the same pixels


def find_pairs(samples: pd.DataFrame, method: Method, cache: Cache) -> list[dict[str, Any]]:
    """Find the samples that show the same tissue, as rows of the pairs table. Blank frames form no pairs."""
    frames, holders = _distinct_frames(samples, cache)
    proofs = phash_pairs(frames) if method == "phash" else proven_pairs(frames)
    pairs = []
    for same in holders:
        for first, second in _in_step(_within(same)):
            pairs.append((first, second, IDENTICAL))
    for (a, b), proof in proofs.items():
        for first, second in _in_step(_between(holders[a], holders[b])):
            pairs.append((first, second, proof))
    return list(each(lambda pair: _row(*pair, cache), pairs, "Comparing masks", batch=32))


def _distinct_frames(samples: pd.DataFrame, cache: Cache) -> tuple[Frames, list[list[_Repeats]]]:
    """Give the distinct frames, and for each the samples that hold it, by their still or series."""
    usable = samples[samples["blank"].isin([False])].fillna({"mask_hash": ""})
    usable = usable.assign(unit=unit_ids(usable), frame=pd.factorize(usable["pixel_hash"], sort=True)[0])
    distinct = usable.drop_duplicates("frame").sort_values("frame")
    in_order = usable.sort_values("frame_index", kind="stable")[["frame", "unit", "sample_id", "mask_hash"]]

    repeats: list[dict[str, _Repeats]] = [defaultdict(list) for _ in range(len(distinct))]
    frames_of_unit: dict[str, dict[int, None]] = defaultdict(dict)  # as ordered sets
    for frame, unit, sample_id, mask_hash in in_order.to_numpy().tolist():
        repeats[frame][unit].append(_Sample(sample_id, mask_hash))
        frames_of_unit[unit][frame] = None

    series = sorted(list(frames) for frames in frames_of_unit.values() if len(frames) > 1)
    # A sample with a mask comes first, so that a spanning set compares masks wherever it can.
    holders = [sorted(by_unit.values(), key=lambda held: not held[0].mask_hash) for by_unit in repeats]
    return Frames(distinct["pixel_hash"].tolist(), distinct["phash"].tolist(), series, cache), holders


def _within(same: list[_Repeats]) -> Iterator[tuple[_Repeats, _Repeats]]:
    """Pair the holders of one frame: each with each, or with the first if that would be too many."""
    if len(same) * (len(same) - 1) <= 2 * MOST_LISTED:
        return combinations(same, 2)
    return product(same[:1], same[1:])


def _between(first: list[_Repeats], second: list[_Repeats]) -> Iterator[tuple[_Repeats, _Repeats]]:
    """Pair the holders of two frames: each with each, or only the first two if that would be too many."""
    if len(first) * len(second) <= MOST_LISTED:
        return product(first, second)
    return product(first[:1], second[:1])


def _in_step(holders: Iterable[tuple[_Repeats, _Repeats]]) -> Iterator[tuple[_Sample, _Sample]]:
    """Pair the samples of two holders in order. A holder has several where a frozen video repeats a frame."""
    for first, second in holders:
        for at in range(max(len(first), len(second))):
            yield first[min(at, len(first) - 1)], second[min(at, len(second) - 1)]


def _row(a: _Sample, b: _Sample, proof: Proof, cache: Cache) -> dict[str, Any]:
    """Build a pair's row, with the lower sample id first."""
    if a.sample_id > b.sample_id:
        a, b, proof = b, a, proof.reversed()
    row: dict[str, Any] = {"a": a.sample_id, "b": b.sample_id, "kind": proof.kind, "score": round(proof.score, 4)}
    if proof.transform is not None:
        row["transform"] = (proof.transform[:2].round(6) + 0.0).ravel().tolist()  # adding 0.0 clears the sign of −0.0
        row["overlap"] = round(proof.overlap or 0, 4)
        if a.mask_hash and b.mask_hash:
            row["mask_dice"] = cached_dice(a.mask_hash, b.mask_hash, proof.transform, cache)
    return row


def cached_dice(a: str, b: str, a_to_b: Affine, cache: Cache) -> float | None:
    key = f"dice/{value_digest([a, b, a_to_b.tolist()])}"
    known = cache.recall(key)
    if known is None:
        mask_a, mask_b = unpack_mask(cache[mask_key(a)]), unpack_mask(cache[mask_key(b)])
        known = [_dice(mask_a, mask_b, a_to_b)]  # in a list, since None is a result too
        cache.remember(key, known)
    dice: float | None = known[0]
    return dice


def _dice(a: Mask, b: Mask, a_to_b: Affine) -> float | None:
    """Compute Dice over what both frames show, so that a crop through a lesion is no disagreement.

    Gives None if neither has a lesion there.
    """
    seen = warp(b + 1, a_to_b, a.shape, nearest=True)  # 0 outside b, 1 on its background, 2 on its lesions
    sizes = np.count_nonzero(a & (seen > 0)) + np.count_nonzero(seen == 2)
    if not sizes:
        return None
    common = np.count_nonzero(a & (seen == 2))
    return round(2 * int(common) / int(sizes), 4)
