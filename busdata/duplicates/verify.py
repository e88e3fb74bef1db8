"""Prove or refute candidates: align two frames' pictures, and judge how well their tissue agrees."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Literal

import cv2
import numpy as np

from busdata.arrays import Affine
from busdata.duplicates.agreement import Bands
from busdata.duplicates.align import Aligned, Start, match_layout
from busdata.duplicates.fingerprint import Fingerprint, Frames
from busdata.duplicates.matching import Landmarks
from busdata.parallel import spread

Kind = Literal["identical", "copy", "same-view"]
# The frames share only a console; or all but their middle, like a copy under an overlay or scans in a large console.
Doubt = Literal["console", "hollow"]
Pair = tuple[int, int]  # the positions of two frames, the lower first

ALIGNED_AT_ONCE = 4000  # candidates, whose two fingerprints take 29 kB each

SAME_VIEW = 0.2  # different patients reach 0.13; the weakest pair that BUSI's radiologists listed scores 0.34
SIGNIFICANT = 3.5  # standard deviations above chance; the best-matched strangers reach 2.6
FITTED_GRAINS = 12  # so many specks agree between any two frames once a map has been fitted to them
COPY = 0.92  # 99% of republished copies pass it, and BUSI's other frames of one view reach 0.88
SETTLED = 0.6  # an alignment this good needs no second start
SMALLEST_OVERLAP, SMALLEST_BENT = 16, 48  # pixels along either side
WORTH_BENDING = 1.2  # in perfect matches; hardly one stranger in a thousand has as many
BENT_CHANCE, BENT_CONSOLE = 0.2, 0.28  # the score that bending gives to strangers, and what a console adds at most
# Tissue has edges of about 1.5 along its layers. Far fainter ones, as in a blurred volume, are partly the field's own.
SMOOTH, SMOOTH_CHANCE = 0.8, 0.45
UNRELATED = 0.25  # beside an unchanged part strangers reach 0.2, and other frames of one view at least 0.28
HOLLOW = 0.12  # the middles of two frames of one view agree by at least 0.22
CONSOLE = 0.15  # an unchanged share this large, beside unrelated scans, is the scanner's; in one view it is under 0.1
CONSOLE_ALONE = 0.45  # the most that such a share can score when it is out of line
PANE = 0.44  # a larger share is a frozen pane of a split screen, which is evidence


@dataclass(frozen=True)
class Proof:
    """The evidence that two frames show the same tissue."""

    kind: Kind
    score: float
    transform: Affine | None  # from the first frame's pixels to the second's
    overlap: float | None  # the shared tissue, as a share of the smaller frame's
    doubt: Doubt | None = None
    inverted: bool = False  # one is the other's negative
    extent: float = 0  # the shared tissue, as a share of the larger frame's

    def reversed(self) -> "Proof":
        inverse = None if self.transform is None else np.linalg.inv(self.transform)
        return replace(self, transform=inverse)

    def to_json(self) -> list[Any]:
        kind, score, transform, *others = vars(self).values()
        return [kind, score, np.asarray(transform).tolist(), *others]

    @classmethod
    def from_json(cls, values: Sequence[Any]) -> "Proof":
        kind, score, transform, *others = values
        return cls(kind, score, np.array(transform), *others)


Proofs = dict[Pair, Proof]

IDENTICAL = Proof("identical", 1.0, np.eye(3), 1.0)


def verify(frames: Frames, landmarks: Landmarks, candidates: Iterable[Pair]) -> Proofs:
    """Prove what can be proven of the candidates, through the cache."""

    def key(pair: Pair) -> str:
        return f"proof/{frames.pixel_hashes[pair[0]][:32]}/{frames.pixel_hashes[pair[1]][:32]}"

    ordered = sorted(candidates)
    # A result is a proof as JSON, False if there is none, or None if the candidate has not been tried.
    results = dict(zip(ordered, frames.cache.recall_each(map(key, ordered)), strict=True))
    untried = [pair for pair, result in results.items() if result is None]
    for start in range(0, len(untried), ALIGNED_AT_ONCE):
        batch = untried[start : start + ALIGNED_AT_ONCE]
        for pair, proof in zip(batch, _prove_in_parallel(frames, landmarks, batch), strict=True):
            results[pair] = proof.to_json() if proof else False
            frames.cache.remember(key(pair), results[pair])
    return {pair: Proof.from_json(result) for pair, result in results.items() if result}


_Candidate = tuple[int, int, Start | None]


def _prove_in_parallel(frames: Frames, landmarks: Landmarks, pairs: Sequence[Pair]) -> Iterable[Proof | None]:
    fingerprint = cache(frames.fingerprint)

    def work_for(batch: Sequence[_Candidate]) -> Callable[[_Candidate], Proof | None]:
        fingerprints = {}
        for a, b, _ in batch:
            fingerprints[a] = fingerprint(a)
            fingerprints[b] = fingerprint(b)
        return partial(_prove_candidate, fingerprints)

    candidates = [(a, b, start) for (a, b), start in zip(pairs, landmarks.align(pairs), strict=True)]
    return spread(work_for, candidates, "Aligning", batch=16)


def _prove_candidate(fingerprints: Mapping[int, Fingerprint], candidate: _Candidate) -> Proof | None:
    a, b, start = candidate
    return prove(fingerprints[a], fingerprints[b], start)


def prove(a: Fingerprint, b: Fingerprint, by_landmarks: Start | None) -> Proof | None:
    """Align a with b, as their landmarks or their layouts suggest. Give the best proof of a copy or the same view."""
    best = judge(a, b, by_landmarks) if by_landmarks else None
    if best and (best.score >= SETTLED or best.doubt):
        return best
    by_layout = match_layout(a, b)
    proof = judge(a, b, by_layout) if by_layout else None
    if proof and (best is None or proof.doubt or proof.score > best.score):
        return proof
    return best


def judge(a: Fingerprint, b: Fingerprint, start: Start) -> Proof | None:
    """Refine an alignment and compare the pictures, on the coarser one's grid, where both have the detail."""
    if abs(np.linalg.det(start.a_to_b)) >= 1:
        return _compare(a, b, start)
    proof = _compare(b, a, start.reversed())
    return proof.reversed() if proof else None


def _compare(a: Fingerprint, b: Fingerprint, start: Start) -> Proof | None:
    at_start = Aligned.of(a, b, start)
    if at_start.side < SMALLEST_OVERLAP:
        return None
    refined = start._replace(a_to_b=start.a_to_b @ at_start.correction())
    aligned = Aligned.of(a, b, refined)
    if aligned.side < SMALLEST_OVERLAP:
        return None

    bands = _bands(aligned)
    proof = _weigh(bands)
    is_unsure = proof and (proof.doubt or proof.score < CONSOLE_ALONE)
    may_be_bent = not proof and start.support >= WORTH_BENDING
    if is_unsure or may_be_bent:
        in_place = Aligned.of(a, b, Start(np.linalg.inv(b.to_frame) @ a.to_frame))
        unrefined = [_bands(one) for one in (at_start, in_place) if one.side >= SMALLEST_OVERLAP]
        proof = _look_again(proof, aligned, [bands, *unrefined])
    if proof is None:
        return None

    tissues = cv2.countNonZero(a.tissue), cv2.countNonZero(b.tissue) / abs(np.linalg.det(refined.a_to_b))
    return replace(
        proof,
        transform=b.to_frame @ refined.a_to_b @ np.linalg.inv(a.to_frame),
        overlap=min(1.0, aligned.area / min(tissues)),
        extent=min(1.0, aligned.area / max(tissues)),
        inverted=start.inverted,
    )


def _weigh(bands: Bands) -> Proof | None:
    """Tell what two aligned pictures are to each other. The proof lacks its transform."""
    score = bands.score()
    if not _beyond_chance(score, bands):
        return None
    if bands.sameness() >= COPY:
        return Proof("copy", score, None, None)
    if _shares_console(bands):
        return Proof("same-view", score, None, None, "console")
    return Proof("same-view", score, None, None, "hollow" if bands.disagree(bands.fine.middle(), HOLLOW) else None)


def _look_again(proof: Proof | None, aligned: Aligned, straight: list[Bands]) -> Proof | None:
    """Settle a weak, doubted or missing proof. `straight` is the agreement under each affine map that was tried."""
    # Refining on two unrelated scans can pull their console out of line, so it is looked for under every map.
    if proof and not proof.doubt:
        if not any(map(_shares_console, straight)):
            return proof
        proof = replace(proof, doubt="console")
    if aligned.side < SMALLEST_BENT:
        return proof
    bent = _bands(aligned.bent())
    console = max(bands.fine.unchanged_share() for bands in straight)
    if _beyond_chance(bent.score() - BENT_CHANCE - min(console, BENT_CONSOLE), bent):
        return Proof("same-view", bent.score(), None, None)  # no affine map makes them copies
    return proof


def _beyond_chance(score: float, bands: Bands) -> bool:
    score -= min(max(SMOOTH - bands.along.contrast(), 0), SMOOTH_CHANCE)
    return score >= SAME_VIEW and significance(score, bands.grains) >= SIGNIFICANT


def significance(correlation: float, grains: float) -> float:
    """By how many standard deviations a correlation over so many independent specks exceeds chance."""
    return math.atanh(min(correlation, 0.99)) * math.sqrt(max(grains - FITTED_GRAINS, 0))


def _bands(aligned: Aligned) -> Bands:
    first, second = aligned.textures()
    return Bands.of(first, second, aligned.shared)


def _shares_console(bands: Bands) -> bool:
    """Whether a part of the tissue, too small for a frozen pane, is the same in both frames and the rest unrelated."""
    return CONSOLE <= bands.fine.unchanged_share() < PANE and bands.disagree(bands.fine.changed(), UNRELATED)
