"""Decide whether two frames show the same thing, by how well their tissue agrees once aligned."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import cv2
import numpy as np

from busdata.arrays import Affine, Floats
from busdata.duplicates.alignment import match_landmarks, match_layout, refine, warp
from busdata.duplicates.fingerprint import Fingerprint

Kind = Literal["identical", "copy", "same-view"]

SAME_VIEW = 0.2  # different patients reach 0.13; the weakest pair that BUSI's radiologists listed scores 0.35
COPY = 0.92  # of speckle: 99% of edited copies pass it, and BUSI's other frames of one view stay under 0.88
SETTLED = 0.6  # an alignment this good needs no second start
TILE = 16
TRIMMED = 0.2  # share of the tiles left out, so that neither shared lettering nor added calipers decide
FULL_EVIDENCE = 15_000  # pixels of texture; chance agreement grows as the root of a smaller overlap
LEAST_EVIDENCE = 2_000
HOLLOW = (0.12, 0.35)  # a middle under the first amid surroundings over the second: two scans in one textured console
TEXTURED = 0.4  # a middle with less of its surroundings' contrast, such as a cyst, says nothing


@dataclass(frozen=True)
class Proof:
    kind: Kind
    score: float
    transform: Affine | None  # from the first frame's pixels to the second's
    overlap: float | None

    def reversed(self) -> "Proof":
        inverse = None if self.transform is None else np.linalg.inv(self.transform)
        return Proof(self.kind, self.score, inverse, self.overlap)

    @classmethod
    def of(cls, kind: Kind, score: float, transform: list[list[float]], overlap: float) -> "Proof":
        """From `plain`."""
        return cls(kind, score, np.array(transform), overlap)

    def plain(self) -> list[Any]:
        """As JSON holds it."""
        return [self.kind, self.score, None if self.transform is None else self.transform.tolist(), self.overlap]


Proofs = dict[tuple[int, int], Proof]  # by the positions of two frames, the lower first

IDENTICAL = Proof("identical", 1.0, np.eye(3), 1.0)


def prove(a: Fingerprint, b: Fingerprint, pose: int) -> Proof | None:
    """The best alignment of a, in `pose`, with b, if it shows a copy or the same view."""
    best = None
    for match in (match_landmarks, match_layout):
        start = match(a, b, pose)
        proof = None if start is None else judge(a, b, start)
        if proof and proof.score >= SETTLED:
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


def _compare(a: Fingerprint, b: Fingerprint, a_to_b: Affine) -> Proof | None:
    first, first_tissue, second, second_tissue = a.floats(), a.tissue(), b.floats(), b.tissue()
    a_to_b = refine(first, second, a_to_b)
    second = warp(second, a_to_b, first.shape)
    both = cv2.bitwise_and(first_tissue, warp(second_tissue, a_to_b, first.shape, nearest=True))
    shared = cv2.erode(both, np.ones((5, 5), np.uint8))
    area = cv2.countNonZero(shared)
    if area < LEAST_EVIDENCE:
        return None
    x, y, width, height = cv2.boundingRect(shared)
    box = np.s_[y : y + height, x : x + width]
    fine, across, down = _tiles(first[box], second[box], shared[box].astype(np.float32))
    # Layers agree between strangers along one axis, whichever way the frame is turned; the other axis cannot.
    score = min(across.without_best(), down.without_best())
    if score * min(1, math.sqrt(area / FULL_EVIDENCE)) < SAME_VIEW or fine.is_hollow():
        return None
    smaller = min(cv2.countNonZero(first_tissue), cv2.countNonZero(second_tissue) / abs(np.linalg.det(a_to_b)))
    transform = b.to_frame @ a_to_b @ np.linalg.inv(a.to_frame)
    kind: Kind = "copy" if fine.without_worst() >= COPY else "same-view"
    return Proof(kind, score, transform, min(1.0, cv2.countNonZero(both) / smaller))


def _bands(texture: Floats) -> Floats:
    """Speckle, then anatomy's edges along each axis."""
    smooth = cv2.GaussianBlur(texture, (7, 7), 1.3)
    fine = texture - cv2.GaussianBlur(smooth, (7, 7), 1.5)
    return np.array([fine, cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)])


def _tiles(first: Floats, second: Floats, weights: Floats) -> list["_Tiles"]:
    a, b = _bands(first) * weights, _bands(second) * weights
    rows, columns = _tile_of(len(weights)), _tile_of(weights.shape[1]).T
    sums = np.broadcast_arrays(*(rows @ plane @ columns for plane in (a * b, a * a, b * b, weights)))
    return [_Tiles(band) for band in np.stack(sums, axis=1, dtype=float)]


@cache
def _tile_of(length: int) -> Floats:
    """A matrix that sums `length` pixels into tiles."""
    count = max(length // TILE, 4)
    return np.asarray(np.arange(count)[:, None] == np.arange(length) * count // length, np.float32)


@dataclass(frozen=True)
class _Tiles:
    """The sums from which two pictures' correlation over any set of tiles follows."""

    sums: Floats  # of the product, each square and the area: 4 × rows × columns

    def without_best(self) -> float:
        return self._trimmed(1)

    def without_worst(self) -> float:
        return self._trimmed(-1)

    def is_hollow(self) -> bool:
        """Whether a textured middle disagrees while its surroundings agree."""
        rows, columns = (round(0.3 * side) for side in self.sums.shape[1:])
        middle = self.sums[:, rows:-rows, columns:-columns].sum((1, 2))
        around = self.sums.sum((1, 2)) - middle
        textured = middle[1:3].max() * around[3] > TEXTURED**2 * around[1:3].max() * middle[3]
        return bool(textured and _correlation(middle) < HOLLOW[0] and _correlation(around) > HOLLOW[1])

    def _trimmed(self, direction: int) -> float:
        tiles = self.sums.reshape(4, -1)
        tiles = tiles[:, np.argsort(direction * _correlation(tiles), kind="stable")]
        area = np.cumsum(tiles[3])
        return float(_correlation(tiles[:, area <= (1 - TRIMMED) * area[-1]].sum(1)))


def _correlation(sums: Floats) -> Floats:
    return np.asarray(sums[0] / np.sqrt(np.abs(sums[1] * sums[2]) + 1e-6))
