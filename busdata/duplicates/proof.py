"""Decide whether two frames show the same thing, by how well their tissue agrees once aligned."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import cv2
import numpy as np

from busdata.arrays import Affine, Mask
from busdata.duplicates.agreement import Agreement, agreements
from busdata.duplicates.alignment import match_landmarks, match_layout, refine, warp
from busdata.duplicates.fingerprint import Fingerprint

Kind = Literal["identical", "copy", "same-view"]
# The frames share only a console; or all but their middle, like a copy under an overlay or scans in a large console.
Doubt = Literal["console", "hollow"]

SAME_VIEW = 0.2  # different patients reach 0.13; the weakest pair that BUSI's radiologists listed scores 0.34
COPY = 0.92  # of speckle: 99% of edited copies pass it, and BUSI's other frames of one view stay under 0.88
SETTLED = 0.6  # an alignment this good needs no second start
FULL_EVIDENCE = 15_000  # pixels of texture; chance agreement grows as the root of a smaller overlap
LEAST_EVIDENCE = 2_000
UNRELATED = 0.25  # beside an unchanged part strangers reach 0.2, and other frames of one view at least 0.28
HOLLOW = 0.12  # the middles of two frames of one view agree by at least 0.22
CONSOLE = 0.15  # an unchanged share this large, beside unrelated scans, is the scanner's; in one view it is under 0.1
PANE = 0.44  # a larger share is a frozen pane of a split screen, which is evidence


@dataclass(frozen=True)
class Proof:
    kind: Kind
    score: float
    transform: Affine | None  # from the first frame's pixels to the second's
    overlap: float | None
    doubt: Doubt | None = None

    def reversed(self) -> "Proof":
        inverse = None if self.transform is None else np.linalg.inv(self.transform)
        return replace(self, transform=inverse)

    @classmethod
    def of(cls, kind: Kind, score: float, transform: list[list[float]], overlap: float, doubt: Doubt | None) -> "Proof":
        """From `plain`."""
        return cls(kind, score, np.array(transform), overlap, doubt)

    def plain(self) -> list[Any]:
        """As JSON holds it."""
        return [self.kind, self.score, np.asarray(self.transform).tolist(), self.overlap, self.doubt]


Proofs = dict[tuple[int, int], Proof]  # by the positions of two frames, the lower first

IDENTICAL = Proof("identical", 1.0, np.eye(3), 1.0)


def prove(a: Fingerprint, b: Fingerprint, pose: int) -> Proof | None:
    """The best alignment of a, in `pose`, with b, if it shows a copy or the same view."""
    best = None
    for match in (match_landmarks, match_layout):
        start = match(a, b, pose)
        proof = None if start is None else judge(a, b, start)
        if proof and (proof.score >= SETTLED or proof.doubt):
            return proof
        if proof and (not best or proof.score > best.score):
            best = proof
    return best


def judge(a: Fingerprint, b: Fingerprint, a_to_b: Affine) -> Proof | None:
    """Refine a map between the textures and compare them, on the coarser grid, where both have the detail."""
    if abs(np.linalg.det(a_to_b)) >= 1:
        return _compare(a, b, a_to_b)
    proof = _compare(b, a, np.linalg.inv(a_to_b))
    return proof and proof.reversed()


def _compare(a: Fingerprint, b: Fingerprint, start: Affine) -> Proof | None:
    a_to_b = refine(a.floats(), b.floats(), start)
    area, bands = _overlay(a, b, a_to_b)
    if not bands:
        return None
    fine, across, down = bands
    # Layers agree between strangers along one axis, whichever way the frame is turned; the other axis cannot.
    score = min(across.without_best(), down.without_best())
    if score * min(1, math.sqrt(area / FULL_EVIDENCE)) < SAME_VIEW:
        return None
    smaller = min(cv2.countNonZero(a.tissue()), cv2.countNonZero(b.tissue()) / abs(np.linalg.det(a_to_b)))
    proof = Proof("copy", score, b.to_frame @ a_to_b @ np.linalg.inv(a.to_frame), min(1.0, area / smaller))
    if fine.without_worst() >= COPY:
        return proof
    # Refining on two unrelated scans can pull their console out of line, so the start is looked at too.
    if CONSOLE <= max(_unchanged_part(bands), _unchanged_part(_overlay(a, b, start)[1])) < PANE:
        return replace(proof, kind="same-view", doubt="console")
    hollow = _disagree(bands, fine.middle(), HOLLOW)
    return replace(proof, kind="same-view", doubt="hollow" if hollow else None)


def _overlay(a: Fingerprint, b: Fingerprint, a_to_b: Affine) -> tuple[int, list[Agreement]]:
    """The area of tissue that both show, and their agreement there unless it is too small."""
    both = cv2.bitwise_and(a.tissue(), warp(b.tissue(), a_to_b, a.texture.shape, nearest=True))
    area, shared = cv2.countNonZero(both), cv2.erode(both, np.ones((3, 3), np.uint8))
    if cv2.countNonZero(shared) < LEAST_EVIDENCE:
        return area, []
    x, y, width, height = cv2.boundingRect(shared)
    box = np.s_[y : y + height, x : x + width]
    return area, agreements(a.floats()[box], warp(b.floats(), a_to_b, a.texture.shape)[box], shared[box])


def _unchanged_part(bands: list[Agreement]) -> float:
    """The share of the tissue that is the same in both frames, if they agree nowhere else."""
    return bands[0].unchanged_share() if bands and _disagree(bands, bands[0].changed(), UNRELATED) else 0


def _disagree(bands: list[Agreement], tiles: Mask, least: float) -> bool:
    fine, across, down = bands
    return fine.is_textured(tiles) and min(across.within(tiles), down.within(tiles)) < least
