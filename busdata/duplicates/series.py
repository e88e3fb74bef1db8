"""Videos and volumes: a few frames of each ask for partners, and a link is then followed frame by frame."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from busdata.arrays import Affine, Floats, Integers
from busdata.duplicates.alignment import warp
from busdata.duplicates.descriptors import LENGTH
from busdata.duplicates.fingerprint import Fingerprint, scaling
from busdata.duplicates.frames import Frames
from busdata.duplicates.proof import Proof, Proofs, judge
from busdata.parallel import each
from busdata.store.digests import value_digest

STRIDE = 8  # frames between key frames at most
CHANGED = 0.8  # a frame whose gist is less like the last key frame's is a key frame itself
GRID = (80, 80)  # on which linked series are compared frame against frame; fine enough to hold speckle
ALIKE = 0.2  # twins that correlate less on that grid are not worth aligning


def key_frames(frames: Frames, gists: Integers) -> Integers:
    """A flag on the stills, and on enough frames of each series that every frame is close to one."""
    keys = np.ones(len(frames), bool)
    keys[[frame for series in frames.series for frame in series]] = False
    for series in frames.series:
        vectors, last = gists[series].astype(np.float32), 0
        for at, frame in enumerate(series):
            if at in (0, last + STRIDE, len(series) - 1) or vectors[at] @ vectors[last] < CHANGED * LENGTH**2:
                keys[frame], last = True, at
    return keys


def match_series(frames: Frames, proofs: Proofs) -> Proofs:
    """Replace the pairs that link a series to anything by the frames that match each other best."""
    homes = [tuple(series) for series in frames.series]
    number = {frame: at for at, series in enumerate(homes) for frame in series}
    links: dict[tuple[Sequence[int], ...], Proofs] = defaultdict(dict)
    matched = {}
    for pair, proof in proofs.items():
        if pair[0] in number or pair[1] in number:
            links[tuple(sorted(homes[number[frame]] if frame in number else (frame,) for frame in pair))][pair] = proof
        else:
            matched[pair] = proof
    for twins in each(lambda ends: _followed(frames, ends, links[ends]), list(links), "Matching series", batch=1):
        matched |= twins
    return matched


def _followed(frames: Frames, ends: Sequence[Sequence[int]], seeds: Proofs) -> Proofs:
    """`_follow` through the cache, where a frame is its place among those of the two ends."""
    involved = sorted({frame for end in ends for frame in end})
    place = {frame: at for at, frame in enumerate(involved)}

    def plain(proofs: Proofs) -> list[Any]:
        return [[place[a], place[b], proofs[a, b].plain()] for a, b in sorted(proofs)]

    order = [[place[frame] for frame in end] for end in ends]
    key = f"twins/{value_digest([[frames.pixel_hashes[frame] for frame in involved], order, plain(seeds)])}"
    if (twins := frames.cache.recall(key)) is None:
        twins = plain(_follow(frames, ends, seeds))
        frames.cache.remember(key, twins)
    return {(involved[a], involved[b]): Proof.of(*proof) for a, b, proof in twins}


def _follow(frames: Frames, ends: Sequence[Sequence[int]], seeds: Proofs) -> Proofs:
    (a, b), seed = max(seeds.items(), key=lambda item: (item[1].score, item[0]))
    first, second = ends if a in ends[0] else ends[::-1]
    assert seed.transform is not None
    anchor = frames.fingerprint(a)
    to_first = anchor.to_frame @ scaling(GRID, anchor.texture.shape[::-1])
    grid = _on_grid(frames, first, to_first)
    # Where the probe slides, the seed may pair a frame with a later one that shows the same tissue further along.
    fits = [(grid @ _on_grid(frames, second, way @ to_first).T, way) for way in (seed.transform, np.eye(3))]
    alike, transform = max(fits, key=lambda fit: fit[0].max())
    best, rows = alike.argmax(1), np.arange(len(first))
    twins = {}
    for row in rows[(alike.argmax(0)[best] == rows) & (alike[rows, best] > ALIKE)]:
        a, b = first[row], second[best[row]]
        if proof := _prove_under(frames.fingerprint(a), frames.fingerprint(b), transform):
            twins[min(a, b), max(a, b)] = proof if a < b else proof.reversed()
    # Beside frames that are shared outright, their neighbours' likeness is no news.
    copies = {pair: proof for pair, proof in twins.items() if proof.kind == "copy"}
    shared = {frame for pair in copies for frame in pair}
    elsewhere = {pair: proof for pair, proof in seeds.items() if proof.kind == "copy" and not shared & set(pair)}
    return copies | elsewhere or twins or seeds


def _on_grid(frames: Frames, series: Sequence[int], to_frame: Affine) -> Floats:
    prints = map(frames.fingerprint, series)
    rows = np.array([warp(one.floats(), np.linalg.inv(one.to_frame) @ to_frame, GRID).ravel() for one in prints])
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6))


def _prove_under(a: Fingerprint, b: Fingerprint, transform: Affine) -> Proof | None:
    return judge(a, b, np.linalg.inv(b.to_frame) @ transform @ a.to_frame)
