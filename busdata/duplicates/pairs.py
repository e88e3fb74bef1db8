"""From samples to the table of pairs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations, product
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from busdata.arrays import Affine, Mask
from busdata.duplicates.alignment import warp
from busdata.duplicates.frames import Frames
from busdata.duplicates.groups import unit_ids
from busdata.duplicates.proof import IDENTICAL, Proof
from busdata.duplicates.search import phash_pairs, proven_pairs
from busdata.media.lesions import unpack_mask
from busdata.parallel import each
from busdata.store.cache import Cache, mask_key
from busdata.store.digests import value_digest

Method = Literal["default", "phash"]

MOST_LISTED = 28  # all pairs of 8 identical images; beyond that a spanning set stands for them


class _Sample(NamedTuple):
    sample_id: str
    mask_hash: str


_Run = list[_Sample]  # the samples of one still or one series that hold the same pixels


def find_pairs(samples: pd.DataFrame, method: Method, cache: Cache) -> list[dict[str, Any]]:
    usable = samples[samples["blank"].isin([False])].fillna({"mask_hash": ""})
    usable = usable.assign(unit=unit_ids(usable), frame=pd.factorize(usable["pixel_hash"], sort=True)[0])
    distinct = usable.drop_duplicates("frame").sort_values("frame")
    held: list[dict[str, _Run]] = [defaultdict(list) for _ in range(len(distinct))]
    units: dict[str, dict[int, None]] = defaultdict(dict)
    for frame, unit, *sample in (
        usable.sort_values("frame_index", kind="stable")[["frame", "unit", *_Sample._fields]].to_numpy().tolist()
    ):
        held[frame][unit].append(_Sample(*sample))
        units[unit][frame] = None
    series = sorted(list(unit) for unit in units.values() if len(unit) > 1)
    frames = Frames(distinct["pixel_hash"].tolist(), distinct["phash"].tolist(), series, cache)
    proofs = phash_pairs(frames) if method == "phash" else proven_pairs(frames)
    # A sample with a mask comes first, so that a spanning set compares masks wherever it can.
    runs = [sorted(by_unit.values(), key=lambda run: not run[0].mask_hash) for by_unit in held]
    pairs = [(*pair, IDENTICAL) for same in runs for pair in _in_step(_within(same))]
    pairs += [(*pair, proof) for (a, b), proof in proofs.items() for pair in _in_step(_between(runs[a], runs[b]))]
    return list(each(lambda pair: _row(*pair, cache), pairs, "Comparing masks", batch=32))


def _within(same: list[_Run]) -> Iterator[tuple[_Run, _Run]]:
    return combinations(same, 2) if len(same) * (len(same) - 1) <= 2 * MOST_LISTED else product(same[:1], same[1:])


def _between(first: list[_Run], second: list[_Run]) -> Iterator[tuple[_Run, _Run]]:
    return product(first, second) if len(first) * len(second) <= MOST_LISTED else product(first[:1], second[:1])


def _in_step(runs: Iterable[tuple[_Run, _Run]]) -> Iterator[tuple[_Sample, _Sample]]:
    """A frozen video repeats a frame: its repeats pair with the other side's in order."""
    for first, second in runs:
        for at in range(max(len(first), len(second))):
            yield first[min(at, len(first) - 1)], second[min(at, len(second) - 1)]


def _row(a: _Sample, b: _Sample, proof: Proof, cache: Cache) -> dict[str, Any]:
    if a.sample_id > b.sample_id:
        a, b, proof = b, a, proof.reversed()
    row: dict[str, Any] = {"a": a.sample_id, "b": b.sample_id, "kind": proof.kind, "score": round(proof.score, 4)}
    if proof.transform is not None:
        row["transform"] = (proof.transform[:2].round(6) + 0.0).ravel().tolist()  # adding 0.0 clears the sign of −0.0
        row["overlap"] = round(proof.overlap or 0, 4)
        if a.mask_hash and b.mask_hash:
            row["mask_dice"] = _cached_dice(a.mask_hash, b.mask_hash, proof.transform, cache)
    return row


def _cached_dice(a: str, b: str, a_to_b: Affine, cache: Cache) -> float | None:
    key = f"dice/{value_digest([a, b, a_to_b.tolist()])}"
    if (known := cache.recall(key)) is None:
        known = [_dice(unpack_mask(cache[mask_key(a)]), unpack_mask(cache[mask_key(b)]), a_to_b)]
        cache.remember(key, known)
    dice: float | None = known[0]
    return dice


def _dice(a: Mask, b: Mask, a_to_b: Affine) -> float | None:
    """Over what both frames show, so that a crop through a lesion is no disagreement. None if neither has one there."""
    seen = warp(b + 1, a_to_b, a.shape, nearest=True)  # 0 outside b, 1 on its background, 2 on its lesions
    sizes = np.count_nonzero(a & (seen > 0)) + np.count_nonzero(seen == 2)
    return round(2 * int(np.count_nonzero(a & (seen == 2))) / int(sizes), 4) if sizes else None
