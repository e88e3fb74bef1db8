"""Match videos and volumes: only their key frames are searched for, and a link is then followed frame by frame."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import Any

import cv2
import numpy as np

from busdata.arrays import Affine, Floats, Integers
from busdata.duplicates.align import Start, warp
from busdata.duplicates.fingerprint import LENGTH, Frames, scaling, textures
from busdata.duplicates.verify import Pair, Proof, Proofs, judge
from busdata.parallel import each
from busdata.store.digests import value_digest

STRIDE = 8  # frames between key frames at most
CHANGED = 0.8  # a frame whose gist is less like the last key frame's is a key frame itself
GRID = (80, 80)  # on which linked series are compared frame against frame; fine enough to hold speckle
WOBBLE = 0.03  # by which the score may fall on the way to a frame's copy
ALIKE = 0.2  # matched frames that correlate less on that grid are not worth aligning


def key_frames(frames: Frames, gists: Integers) -> Integers:
    """Flag the stills, and enough frames of each series that every frame is close to one."""
    keys = np.ones(len(frames), bool)
    for series in frames.series:
        keys[series] = False
    for series in frames.series:
        vectors = gists[series].astype(np.float32)
        last_key = 0
        for at, frame in enumerate(series):
            due = at in (0, last_key + STRIDE, len(series) - 1)
            if due or vectors[at] @ vectors[last_key] < CHANGED * LENGTH**2:
                keys[frame] = True
                last_key = at
    return keys


def match_series(frames: Frames, proofs: Proofs) -> Proofs:
    """Replace the pairs that link a series to anything by the frames that match each other best."""
    series_of: dict[int, tuple[int, ...]] = {}
    for series in frames.series:
        series_of |= dict.fromkeys(series, tuple(series))
    links: dict[tuple[Sequence[int], ...], Proofs] = defaultdict(dict)  # by their two ends, each a series or a still
    matched = {}
    for (a, b), proof in proofs.items():
        if a in series_of or b in series_of:
            ends = sorted([series_of.get(a, (a,)), series_of.get(b, (b,))])
            links[tuple(ends)][a, b] = proof
        else:
            matched[a, b] = proof
    for found in each(lambda ends: _follow_cached(frames, ends, links[ends]), list(links), "Matching series", batch=1):
        matched |= found
    return matched


def _follow_cached(frames: Frames, ends: Sequence[Sequence[int]], seeds: Proofs) -> Proofs:
    """Call `_follow` through the cache, where a frame is its place among those of the two ends."""
    first, second = ends
    involved = sorted({*first, *second})
    place = {frame: at for at, frame in enumerate(involved)}

    def to_json(proofs: Proofs) -> list[Any]:
        return [[place[a], place[b], proofs[a, b].to_json()] for a, b in sorted(proofs)]

    hashes = [frames.pixel_hashes[frame] for frame in involved]
    order = [[place[frame] for frame in first], [place[frame] for frame in second]]
    key = f"twins/{value_digest([hashes, order, to_json(seeds)])}"
    matches = frames.cache.recall(key)
    if matches is None:
        matches = to_json(_follow(frames, ends, seeds))
        frames.cache.remember(key, matches)
    return {(involved[a], involved[b]): Proof.from_json(proof) for a, b, proof in matches}


def _follow(frames: Frames, ends: Sequence[Sequence[int]], seeds: Proofs) -> Proofs:
    """Find the pairs that stand for a link, given the `seeds` that the search proved between its two ends."""
    matches = _best_matches(frames, ends, seeds)
    # Beside frames that are shared outright, their neighbours' likeness is no news.
    copies = {pair: proof for pair, proof in matches.items() if proof.kind == "copy"}
    shared = set(chain.from_iterable(copies))
    for pair, proof in seeds.items():
        if proof.kind == "copy" and shared.isdisjoint(pair):
            copies[pair] = proof
    return copies or matches or seeds


def _best_matches(frames: Frames, ends: Sequence[Sequence[int]], seeds: Proofs) -> Proofs:
    """Align the two ends as the best seed does, and prove the frames that are each other's closest."""
    (a, b), seed = max(seeds.items(), key=lambda item: (item[1].score, item[0]))
    first, second = ends if a in ends[0] else ends[::-1]
    a, seed = _closest_nearby(frames, (first, second), (a, b), seed)
    assert seed.transform is not None
    anchor = frames.fingerprint(a)
    to_first = anchor.to_frame @ scaling(GRID, anchor.picture.shape[::-1])
    (first_on_grid,) = _on_grids(frames, first, [to_first])
    # Where the probe slides, the seed may pair a frame with a later one that shows the same tissue further along.
    transforms = seed.transform, np.eye(3)
    second_on_grids = _on_grids(frames, second, [transform @ to_first for transform in transforms])
    sign = -1 if seed.inverted else 1
    fits = zip((sign * _correlations(first_on_grid, one) for one in second_on_grids), transforms, strict=True)
    alike, transform = max(fits, key=lambda fit: fit[0].max())

    rows = np.arange(len(first))
    partner = alike.argmax(1)
    mutual = (alike.argmax(0)[partner] == rows) & (alike[rows, partner] > ALIKE)
    matches = {}
    for row in rows[mutual]:
        a, b = first[row], second[partner[row]]
        proof = _prove_under(frames, a, b, transform, seed.inverted)
        if proof:
            matches[min(a, b), max(a, b)] = proof if a < b else proof.reversed()
    return matches


def _closest_nearby(frames: Frames, ends: Sequence[Sequence[int]], pair: Pair, seed: Proof) -> tuple[int, Proof]:
    """Find the best proof between either frame of a pair and the neighbours of the other. Give it with its first frame.

    Key frames are seldom each other's copies, and one aligned with a neighbour of its copy is aligned a little off.
    """
    best = pair[0], seed
    for end, series in enumerate(ends):
        for step in (-1, 1):
            proof = seed
            for frame in series[series.index(pair[end]) :: step][1:STRIDE]:
                a, b = (frame, pair[1]) if end == 0 else (pair[0], frame)
                assert proof.transform is not None
                closer = _prove_under(frames, a, b, proof.transform, seed.inverted)
                if closer is None or closer.score < proof.score - WOBBLE:
                    break
                proof = closer
                if proof.score > best[1].score:
                    best = a, proof
    return best


def _on_grids(frames: Frames, series: Sequence[int], to_frames: Sequence[Affine]) -> Floats:
    """Resample each frame's texture, as a row, on each grid that is mapped to the frame. Only tissue is not 0."""
    rows = np.empty((len(to_frames), len(series), GRID[0] * GRID[1]), np.float32)
    for at, one in enumerate(map(frames.fingerprint, series)):
        (texture,) = textures([one.picture], one.tissue.astype(np.float32))
        inside = texture * cv2.erode(one.tissue, np.ones((5, 5), np.uint8))
        for grid, to_frame in enumerate(to_frames):
            rows[grid, at] = warp(inside, np.linalg.inv(one.to_frame) @ to_frame, GRID).ravel()
    return rows


def _correlations(first: Floats, second: Floats) -> Floats:
    """Correlate each row with each of the others, over the tissue that both show."""
    ours = np.square(first) @ (second != 0).T.astype(np.float32)
    theirs = (first != 0).astype(np.float32) @ np.square(second).T
    return np.asarray(first @ second.T / np.sqrt(ours * theirs + 1e-6))


def _prove_under(frames: Frames, a: int, b: int, transform: Affine, inverted: bool) -> Proof | None:
    """Judge two frames, starting from a `transform` between their pixels."""
    first, second = frames.fingerprint(a), frames.fingerprint(b)
    return judge(first, second, Start(np.linalg.inv(second.to_frame) @ transform @ first.to_frame, inverted))
