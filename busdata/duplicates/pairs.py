"""From samples to the table of pairs."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, product
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from busdata.arrays import Affine, Mask
from busdata.duplicates.alignment import warp
from busdata.duplicates.proof import IDENTICAL, Proof
from busdata.duplicates.search import phash_pairs, proven_pairs
from busdata.media.lesions import unpack_mask
from busdata.parallel import each
from busdata.store.cache import Cache

Method = Literal["default", "phash"]

MOST_LISTED = 28  # all pairs of 8 identical images; beyond that a spanning set stands for them


class _Sample(NamedTuple):
    sample_id: str
    mask_hash: str


def find_pairs(samples: pd.DataFrame, method: Method, cache: Cache) -> list[dict[str, Any]]:
    """Frames are searched in the order of their pixels' hashes, so names and the order of files change nothing."""
    usable = samples[samples["blank"].isin([False])].fillna({"mask_hash": ""})
    alike: dict[str, list[_Sample]] = defaultdict(list)
    for pixel_hash, sample_id, mask_hash in usable[["pixel_hash", *_Sample._fields]].to_numpy().tolist():
        alike[pixel_hash].append(_Sample(sample_id, mask_hash))
    distinct = usable.drop_duplicates("pixel_hash").sort_values("pixel_hash")
    pixel_hashes, phashes, owners = (
        distinct["pixel_hash"].tolist(),
        distinct["phash"].tolist(),
        np.arange(len(distinct)),
    )
    proofs = phash_pairs(phashes, owners) if method == "phash" else proven_pairs(pixel_hashes, phashes, owners, cache)
    # A sample with a mask comes first, so that a spanning set compares masks wherever it can.
    frames = [sorted(alike[pixel_hash], key=lambda sample: not sample.mask_hash) for pixel_hash in pixel_hashes]
    pairs = [(a, b, IDENTICAL) for same in frames for a, b in _within(same)]
    pairs += [(a, b, proof) for (i, j), proof in proofs.items() for a, b in _between(frames[i], frames[j])]
    return list(each(lambda pair: _row(*pair, cache), pairs, "Comparing masks", batch=32))


def _within(same: list[_Sample]) -> Iterator[tuple[_Sample, _Sample]]:
    return combinations(same, 2) if len(same) * (len(same) - 1) <= 2 * MOST_LISTED else product(same[:1], same[1:])


def _between(first: list[_Sample], second: list[_Sample]) -> Iterator[tuple[_Sample, _Sample]]:
    return product(first, second) if len(first) * len(second) <= MOST_LISTED else product(first[:1], second[:1])


def _row(a: _Sample, b: _Sample, proof: Proof, cache: Cache) -> dict[str, Any]:
    if a.sample_id > b.sample_id:
        a, b, proof = b, a, proof.reversed()
    row: dict[str, Any] = {"a": a.sample_id, "b": b.sample_id, "kind": proof.kind, "score": round(proof.score, 4)}
    if proof.transform is not None:
        row |= {
            "transform": (proof.transform[:2].round(6) + 0.0).ravel().tolist(),
            "overlap": round(proof.overlap or 0, 4),
        }
        if a.mask_hash and b.mask_hash:
            first, second = (unpack_mask(cache[f"mask/{one.mask_hash}"]) for one in (a, b))
            row["mask_dice"] = _dice(first, second, proof.transform)
    return row


def _dice(a: Mask, b: Mask, a_to_b: Affine) -> float | None:
    """Over what both frames show, so that a crop through a lesion is no disagreement. None if neither has one there."""
    seen = warp(b + 1, a_to_b, a.shape, nearest=True)  # 0 outside b, 1 on its background, 2 on its lesions
    sizes = np.count_nonzero(a & (seen > 0)) + np.count_nonzero(seen == 2)
    return round(2 * int(np.count_nonzero(a & (seen == 2))) / int(sizes), 4) if sizes else None
