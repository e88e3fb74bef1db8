"""Prove or refute candidates: align two frames' textures, and measure tile by tile how well their tissue agrees."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Literal

import cv2
import numpy as np

from busdata.arrays import Affine, Floats, Mask
from busdata.duplicates.candidates import Candidate
from busdata.duplicates.fingerprint import GIST_SIMILARITY, LENGTH, POSES, Fingerprint, Frames, posed, scaling
from busdata.media.pixels import resize
from busdata.parallel import spread

Kind = Literal["identical", "copy", "same-view"]
# The frames share only a console; or all but their middle, like a copy under an overlay or scans in a large console.
Doubt = Literal["console", "hollow"]

ALIGNED_AT_ONCE = 4000  # candidates, whose two fingerprints take 30 kB each

# Aligning.
MATCH_SIMILARITY = 0.6
TOLERANCE = 4  # pixels of texture by which a matched landmark may miss
FEWEST_INLIERS = 6  # any three matches fit an affine map; the weakest same-view pair measured has 15
LAYOUT, SLIDE = (56, 56), 7  # the size at which fields are slid, and by how many pixels at most
EDGES_ALIKE = 0.2  # once slid; nine in ten strangers with close gists stay under it, and frames of one view reach 0.27
LARGEST_ZOOM = 3
LARGEST_SKEW = 0.5  # tangent of the turn or shear left over by the pose; a patch does not survive more

# Measuring agreement.
TILE = 16
TRIMMED = 0.2  # share of the tiles left out, so that neither shared lettering nor added calipers decide
UNCHANGED = 0.8  # a tile whose speckle correlates better holds the same pixels in both, if a little misaligned
TEXTURED = 0.4  # a region with less of the others' contrast, such as a cyst or a blanked patch, says nothing
MOSTLY = 0.7

# Judging it.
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
    """The evidence that two frames show the same tissue."""

    kind: Kind
    score: float
    transform: Affine | None  # from the first frame's pixels to the second's
    overlap: float | None
    doubt: Doubt | None = None

    def reversed(self) -> "Proof":
        inverse = None if self.transform is None else np.linalg.inv(self.transform)
        return replace(self, transform=inverse)

    def to_json(self) -> list[Any]:
        return [self.kind, self.score, np.asarray(self.transform).tolist(), self.overlap, self.doubt]

    @classmethod
    def from_json(cls, values: Sequence[Any]) -> "Proof":
        kind, score, transform, overlap, doubt = values
        return cls(kind, score, np.array(transform), overlap, doubt)


Proofs = dict[tuple[int, int], Proof]  # by the positions of two frames, the lower first

IDENTICAL = Proof("identical", 1.0, np.eye(3), 1.0)


def verify(frames: Frames, candidates: Iterable[Candidate]) -> Proofs:
    """Prove what can be proven of the candidates, through the cache. A pair's best pose wins."""

    def key(candidate: Candidate) -> str:
        a, b, pose = candidate
        return f"proof/{frames.pixel_hashes[a][:32]}/{frames.pixel_hashes[b][:32]}/{pose}"

    ordered = sorted(candidates)
    # A result is a proof as JSON, False if there is none, or None if the candidate has not been tried.
    results = dict(zip(ordered, frames.cache.recall_each(map(key, ordered)), strict=True))
    untried = [candidate for candidate, result in results.items() if result is None]
    for start in range(0, len(untried), ALIGNED_AT_ONCE):
        batch = untried[start : start + ALIGNED_AT_ONCE]
        for candidate, proof in zip(batch, _prove_in_parallel(frames, batch), strict=True):
            results[candidate] = proof.to_json() if proof else False
            frames.cache.remember(key(candidate), results[candidate])
    proven = []
    for (a, b, _), result in results.items():
        if result:
            proven.append(((a, b), Proof.from_json(result)))
    return dict(sorted(proven, key=lambda item: item[1].score))


def _prove_in_parallel(frames: Frames, candidates: Sequence[Candidate]) -> Iterable[Proof | None]:
    fingerprint = cache(frames.fingerprint)

    def work_for(batch: Sequence[Candidate]) -> Callable[[Candidate], Proof | None]:
        fingerprints = {}
        for a, b, _ in batch:
            fingerprints[a] = fingerprint(a)
            fingerprints[b] = fingerprint(b)
        return partial(_prove_candidate, fingerprints)

    return spread(work_for, candidates, "Aligning", batch=64)


def _prove_candidate(fingerprints: Mapping[int, Fingerprint], candidate: Candidate) -> Proof | None:
    return prove(fingerprints[candidate.a], fingerprints[candidate.b], candidate.pose)


def prove(a: Fingerprint, b: Fingerprint, pose: int) -> Proof | None:
    """Align a, in `pose`, with b. Give the best alignment if it shows a copy or the same view."""
    best = None
    for match in (match_landmarks, match_layout):
        start = match(a, b, pose)
        proof = None if start is None else judge(a, b, start)
        if proof is None:
            continue
        if proof.score >= SETTLED or proof.doubt:
            return proof
        if best is None or proof.score > best.score:
            best = proof
    return best


def match_landmarks(first: Fingerprint, second: Fingerprint, pose: int) -> Affine | None:
    """Find a plausible map from the first texture to the second on which several landmarks agree."""
    a, b = first.landmarks, second.landmarks
    if min(len(a), len(b)) < FEWEST_INLIERS:
        return None
    similarity = posed(a["descriptor"], pose).astype(np.float32) @ b["descriptor"].astype(np.float32).T
    rows = np.arange(len(a))
    partner = similarity.argmax(1)
    close = similarity[rows, partner] > MATCH_SIMILARITY * LENGTH**2
    mutual = close & (similarity.argmax(0)[partner] == rows)
    if np.count_nonzero(mutual) < FEWEST_INLIERS:
        return None
    points = a["point"][mutual], b["point"][partner[mutual]]
    matrix, inliers = cv2.estimateAffine2D(*points, ransacReprojThreshold=TOLERANCE, maxIters=400, refineIters=2)
    if matrix is None or np.count_nonzero(inliers) < FEWEST_INLIERS or not _plausible(matrix[:, :2] @ POSES[pose].T):
        return None
    return np.vstack([matrix, (0, 0, 1)])


def match_layout(first: Fingerprint, second: Fingerprint, pose: int) -> Affine | None:
    """Lay field on field and slide one to fit, for frames that look alike as a whole but share little speckle."""
    if pose or first.gist.astype(np.float32) @ second.gist < GIST_SIMILARITY * LENGTH**2:
        return None
    a, b = resize(first.floats(), LAYOUT), resize(second.floats(), LAYOUT)
    inner = cv2.Sobel(a, -1, 1, 0)[SLIDE:-SLIDE, SLIDE:-SLIDE]  # lateral edges: layers would fit at any shift
    correlation = cv2.matchTemplate(cv2.Sobel(b, -1, 1, 0), inner, cv2.TM_CCORR_NORMED)
    _, alike, _, (x, y) = cv2.minMaxLoc(correlation)
    if alike < EDGES_ALIKE:
        return None
    shift = np.array([[1, 0, x - SLIDE], [0, 1, y - SLIDE], [0, 0, 1]])
    from_first = scaling(first.texture.shape[::-1], LAYOUT)
    to_second = scaling(LAYOUT, second.texture.shape[::-1])
    return np.asarray(to_second @ shift @ from_first)


def _plausible(linear: Floats) -> bool:
    (x, x_by_y), (y_by_x, y) = linear.tolist()
    zoom_fits = min(x, y) > 1 / LARGEST_ZOOM and max(x, y) < LARGEST_ZOOM
    skew_fits = max(abs(x_by_y), abs(y_by_x)) < LARGEST_SKEW * max(x, y)
    return bool(zoom_fits and skew_fits)


def warp(image: Floats, to_image: Affine, shape: tuple[int, ...], nearest: bool = False) -> Floats:
    """Resample `image` on a grid of `shape`, whose pixels `to_image` maps to the image's."""
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR)
    return cv2.warpAffine(image, to_image[:2], (shape[1], shape[0]), flags=flags)


def refine(a: Floats, b: Floats, a_to_b: Affine) -> Affine:
    """Improve a map by correlating the two textures at half size, where speckle no longer traps the search."""
    double = np.diag([2.0, 2.0, 1.0])
    halved = (np.linalg.inv(double) @ a_to_b @ double)[:2].astype(np.float32)
    a, b = cv2.pyrDown(a), cv2.pyrDown(b)
    criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.002)
    try:
        _, matrix = cv2.findTransformECC(a, b, halved, cv2.MOTION_AFFINE, criteria, np.ones_like(b, np.uint8), 1)
    except cv2.error:  # how OpenCV says that the correlation would not rise
        return a_to_b
    return np.asarray(double @ np.vstack([matrix, (0, 0, 1)]) @ np.linalg.inv(double))


@dataclass(frozen=True)
class Agreement:
    """How well two aligned textures agree in one band: sums that give the correlation over any set of tiles."""

    sums: Floats  # of the product, each square and the area: 4 × rows × columns

    def without_best(self) -> float:
        return self._trimmed(1)

    def without_worst(self) -> float:
        return self._trimmed(-1)

    def within(self, tiles: Mask) -> float:
        return float(_correlation(self.sums[:, tiles].sum(1)))

    def unchanged_share(self) -> float:
        area = self.sums[3]
        unchanged = _correlation(self.sums) > UNCHANGED
        return float(area[unchanged].sum() / area.sum())

    def changed(self) -> Mask:
        """The tiles that neither are the same in both nor lie beside one that is."""
        same = (_correlation(self.sums) > UNCHANGED).view(np.uint8)
        return np.asarray(cv2.dilate(same, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) == 0)

    def middle(self) -> Mask:
        tiles = np.zeros_like(self.sums[0], bool)
        rows, columns = round(0.3 * self.sums.shape[1]), round(0.3 * self.sums.shape[2])
        tiles[rows:-rows, columns:-columns] = True
        return tiles

    def is_textured(self, tiles: Mask) -> bool:
        """Whether both pictures have something to compare in most of these tiles."""
        squares, area = self.sums[1:3], self.sums[3]
        weaker, stronger = squares.min(0), squares.max(0)
        textured = weaker * area.sum() > TEXTURED**2 * stronger.sum() * area
        return bool(area[tiles & textured].sum() > MOSTLY * area[tiles].sum())

    def _trimmed(self, direction: int) -> float:
        tiles = self.sums.reshape(4, -1)
        tiles = tiles[:, np.argsort(direction * _correlation(tiles), kind="stable")]
        area = np.cumsum(tiles[3])
        kept = area <= (1 - TRIMMED) * area[-1]
        return float(_correlation(tiles[:, kept].sum(1)))


def agreements(first: Floats, second: Floats, shared: Mask) -> list[Agreement]:
    """Measure agreement over the `shared` pixels: in speckle, then in anatomy's edges along each axis."""
    weights = shared.astype(np.float32)
    a, b = _bands(first) * weights, _bands(second) * weights
    rows, columns = _tile_of(len(weights)), _tile_of(weights.shape[1]).T
    tiled = [rows @ plane @ columns for plane in (a * b, a * a, b * b, weights)]
    by_band = np.stack(np.broadcast_arrays(*tiled), axis=1, dtype=float)
    return [Agreement(sums) for sums in by_band]


def _bands(texture: Floats) -> Floats:
    smooth = cv2.GaussianBlur(texture, (7, 7), 1.3)
    fine = texture - cv2.GaussianBlur(smooth, (7, 7), 1.5)
    return np.array([fine, cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)])


@cache
def _tile_of(length: int) -> Floats:
    """A matrix that sums `length` pixels into tiles."""
    count = max(length // TILE, 4)
    return np.asarray(np.arange(count)[:, None] == np.arange(length) * count // length, np.float32)


def _correlation(sums: Floats) -> Floats:
    return np.asarray(sums[0] / np.sqrt(np.abs(sums[1] * sums[2]) + 1e-6))


def judge(a: Fingerprint, b: Fingerprint, a_to_b: Affine) -> Proof | None:
    """Refine a map between the textures and compare them, on the coarser grid, where both have the detail."""
    if abs(np.linalg.det(a_to_b)) >= 1:
        return _compare(a, b, a_to_b)
    proof = _compare(b, a, np.linalg.inv(a_to_b))
    return proof.reversed() if proof else None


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
    between_frames = b.to_frame @ a_to_b @ np.linalg.inv(a.to_frame)
    proof = Proof("copy", score, between_frames, overlap=min(1.0, area / smaller))
    if fine.without_worst() >= COPY:
        return proof
    # Refining on two unrelated scans can pull their console out of line, so the start is looked at too.
    _, bands_at_start = _overlay(a, b, start)
    unchanged = max(_unchanged_part(bands), _unchanged_part(bands_at_start))
    if CONSOLE <= unchanged < PANE:
        return replace(proof, kind="same-view", doubt="console")
    hollow = _disagree(bands, fine.middle(), HOLLOW)
    return replace(proof, kind="same-view", doubt="hollow" if hollow else None)


def _overlay(a: Fingerprint, b: Fingerprint, a_to_b: Affine) -> tuple[int, list[Agreement]]:
    """Lay b over a. Give the area of tissue that both show, and their agreement there unless it is too small."""
    both = cv2.bitwise_and(a.tissue(), warp(b.tissue(), a_to_b, a.texture.shape, nearest=True))
    area = cv2.countNonZero(both)
    shared = cv2.erode(both, np.ones((3, 3), np.uint8))
    if cv2.countNonZero(shared) < LEAST_EVIDENCE:
        return area, []
    x, y, width, height = cv2.boundingRect(shared)
    box = np.s_[y : y + height, x : x + width]
    b_on_a = warp(b.floats(), a_to_b, a.texture.shape)
    return area, agreements(a.floats()[box], b_on_a[box], shared[box])


def _unchanged_part(bands: list[Agreement]) -> float:
    """The share of the tissue that is the same in both frames, if they agree nowhere else."""
    if not bands:
        return 0
    fine = bands[0]
    return fine.unchanged_share() if _disagree(bands, fine.changed(), UNRELATED) else 0


def _disagree(bands: list[Agreement], tiles: Mask, least: float) -> bool:
    """Whether both frames have texture in these tiles, and yet agree there by less than `least`."""
    fine, across, down = bands
    return fine.is_textured(tiles) and min(across.within(tiles), down.within(tiles)) < least
