"""Match the landmarks of two frames: how many agree on one alignment, and which alignment that is.

Strangers have alike landmarks too, but theirs lie scattered. All functions take many pairs at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from busdata.arrays import Floats, Integers
from busdata.duplicates.align import Start
from busdata.duplicates.fingerprint import LENGTH
from busdata.duplicates.landmarks import MOST_LANDMARKS
from busdata.parallel import each

MATCHES = 24  # the most alike landmarks of a pair
CHANCE_LIKENESS = 0.6  # as a cosine; a landmark's best match in a stranger typically has this
APART = 3  # pixels of a view; nearer landmarks, such as one blob in two views, agree between strangers too
SLACK = 0.3  # of the distance between two landmarks, which a squash and a wrong direction may add to it
MISS = 2  # pixels of a view by which a match may miss the fitted map and keep half its weight
WORTH_ALIGNING = 0.2  # in perfect matches; half of all strangers have under 0.05
LARGEST_ZOOM, LARGEST_SQUASH = 8, 3.5
PAIRS_AT_ONCE = 64
MATCHED_AT_ONCE = 4  # pairs whose products fit in the processor's cache


@dataclass(frozen=True)
class Landmarks:
    """The landmarks of all frames, frame after frame. The last five fields are those of a LANDMARK row."""

    sizes: Integers  # each frame's number of landmarks
    descriptor: Integers
    point: Floats
    axes: Floats
    bright: Integers
    votes: Integers

    @cached_property
    def starts(self) -> Integers:
        return np.asarray(self.sizes.cumsum() - self.sizes)

    def support(self, pairs: Integers) -> Floats:
        """Count, for each row (a, b), the agreeing matches of a's voting landmarks in b."""
        batches = [pairs[start : start + PAIRS_AT_ONCE] for start in range(0, len(pairs), PAIRS_AT_ONCE)]
        counts = each(lambda batch: Matches.of(self, *batch.T).support(), batches, "Sifting", batch=4, pure=True)
        return np.concatenate([np.empty(0, np.float32), *counts])

    def align(self, pairs: Sequence[tuple[int, int]]) -> list[Start | None]:
        """Give each pair the alignment that most landmarks of either frame agree on, if it is worth a look."""
        ends = np.array(pairs, np.intp).reshape(-1, 2)
        due = np.flatnonzero(self.sizes[ends].all(1))
        batches = [due[start : start + PAIRS_AT_ONCE] for start in range(0, len(due), PAIRS_AT_ONCE)]
        found = each(lambda batch: self._starts(ends[batch]), batches, "Matching", batch=1)
        starts = dict(zip(due.tolist(), chain.from_iterable(found), strict=True))
        return [starts.get(at) for at in range(len(pairs))]

    def _starts(self, pairs: Integers) -> list[Start | None]:
        a, b = pairs.T
        matches = Matches.of(self, np.r_[a, b], np.r_[b, a])
        support = matches.support().reshape(2, -1)
        backwards = support.argmax(0)
        best = matches.take(np.arange(len(pairs)) + backwards * len(pairs))
        maps = best.maps()
        usable = _plausible(maps) & (best.support() >= WORTH_ALIGNING)
        maps[usable & (backwards == 1)] = np.linalg.inv(maps[usable & (backwards == 1)])
        starts = map(Start, maps, best.inverted.tolist(), best.support().tolist())
        return [start if is_usable else None for start, is_usable in zip(starts, usable, strict=True)]

    def rows(self, frames: Integers) -> Integers:
        """Give the rows of each frame's landmarks, padded to one length with its last."""
        offsets = np.minimum(np.arange(MOST_LANDMARKS), self.sizes[frames, None] - 1)
        return np.asarray(self.starts[frames, None] + offsets)


@dataclass(frozen=True)
class Matches:
    """For each pair of frames, the matched landmarks that agree best on an alignment."""

    landmarks: Landmarks
    ours: Integers  # rows of the first frames' landmarks: pairs × MATCHES
    theirs: Integers
    weights: Floats  # each match's worth, or 0 if it disagrees
    inverted: Integers  # a flag on each pair whose dark is the other's bright

    @classmethod
    def of(cls, landmarks: Landmarks, a: Integers, b: Integers) -> "Matches":
        """Match the voting landmarks of each frame in `a` among all of its frame in `b`. Each must have some."""
        ours, theirs, likeness = _most_alike(landmarks, a, b)
        weights = worth(likeness)
        inverted = landmarks.bright[ours] != landmarks.bright[theirs]
        x, y = _bearings(landmarks, ours)
        u, v = _bearings(landmarks, theirs)
        distances = np.sqrt(x * x + y * y)
        agree = (distances > APART) & ((x - u) ** 2 + (y - v) ** 2 < (SLACK * distances + 1) ** 2)
        agree &= agree.transpose(0, 2, 1) & (inverted[:, None] == inverted[:, :, None])
        agree |= np.eye(MATCHES, dtype=bool)
        weights_by_leader = agree * weights[:, None]
        pairs, leaders = np.arange(len(a)), weights_by_leader.sum(2).argmax(1)
        return cls(landmarks, ours, theirs, weights_by_leader[pairs, leaders], inverted[pairs, leaders])

    def take(self, pairs: Integers) -> "Matches":
        return Matches(self.landmarks, self.ours[pairs], self.theirs[pairs], self.weights[pairs], self.inverted[pairs])

    def support(self) -> Floats:
        """Each pair's agreeing matches, counted in perfect ones."""
        return np.asarray(self.weights.sum(1))

    def maps(self) -> Floats:
        """Fit for each pair an affine map from the first picture to the second: pairs × 3 × 3."""
        sources, targets = self._marks(self.ours), self._marks(self.theirs)
        pixels = np.linalg.norm(targets[:, MATCHES : 2 * MATCHES] - targets[:, :MATCHES], axis=2) / APART
        weights = first_weights = np.tile((np.sqrt(self.weights) + 1e-9) / pixels**2, 3)
        for _ in range(3):
            weighted = (sources * weights[..., None]).transpose(0, 2, 1)
            maps = np.linalg.solve(weighted @ sources, weighted @ targets)
            misses = np.linalg.norm(sources @ maps - targets, axis=2) / np.tile(pixels, 3)
            weights = first_weights / (1 + (misses / MISS) ** 4)
        maps[:, :, 2] = 0, 0, 1
        return np.asarray(maps.transpose(0, 2, 1))

    def _marks(self, rows: Integers) -> Floats:
        """Give each landmark's point and one along either of its axes, as (x, y, 1), so that even one fixes a map."""
        points, axes = self.landmarks.point[rows].astype(float), self.landmarks.axes[rows].astype(float)
        marks = np.concatenate([points, points + APART * axes[..., 0], points + APART * axes[..., 1]], 1)
        return np.concatenate([marks, np.ones((*marks.shape[:2], 1))], 2)


def worth(likeness: Floats) -> Floats:
    """What a match with this cosine is worth: 1 if it is perfect, and next to nothing if strangers often have it."""
    return np.asarray(np.square(np.square(np.clip((likeness - CHANCE_LIKENESS) / (1 - CHANCE_LIKENESS), 0, 1))))


def _plausible(maps: Floats) -> Integers:
    longest, shortest = np.linalg.svd(maps[:, :2, :2], compute_uv=False).T
    return np.asarray((shortest > 1 / LARGEST_ZOOM) & (longest < np.minimum(LARGEST_ZOOM, LARGEST_SQUASH * shortest)))


def _most_alike(landmarks: Landmarks, a: Integers, b: Integers) -> tuple[Integers, Integers, Floats]:
    """Find, for each pair, the rows of the most alike landmarks on either side, and their cosines."""
    ours, theirs = landmarks.rows(a), landmarks.rows(b)
    counted = landmarks.votes[ours]
    counted[:, 1:] &= np.diff(ours) > 0  # the padding is not
    most_voting = max(counted.sum(1).max(), MATCHES)
    ours, counted = ours[:, :most_voting], counted[:, :most_voting]
    partners = np.empty(ours.shape, np.intp)
    likeness = np.empty(ours.shape, np.float32)
    for start in range(0, len(ours), MATCHED_AT_ONCE):
        some = slice(start, start + MATCHED_AT_ONCE)
        our_vectors = landmarks.descriptor.take(ours[some], 0).astype(np.float32)
        their_vectors = landmarks.descriptor.take(theirs[some], 0).astype(np.float32)
        products = (our_vectors @ their_vectors.transpose(0, 2, 1)).reshape(-1, MOST_LANDMARKS)
        best = products.argmax(1)
        partners[some] = best.reshape(-1, most_voting)
        likeness[some] = products[np.arange(len(best)), best].reshape(-1, most_voting)
    likeness *= counted / np.float32(LENGTH**2)
    theirs = np.take_along_axis(theirs, partners, 1)
    kept = np.argsort(-likeness, kind="stable")[:, :MATCHES]
    ours, theirs, likeness = (np.take_along_axis(values, kept, 1) for values in (ours, theirs, likeness))
    return ours, theirs, likeness


def _bearings(landmarks: Landmarks, rows: Integers) -> tuple[Floats, Floats]:
    """Where each landmark lies as seen from each other, along that one's own two axes."""
    points, axes = landmarks.point.take(rows, 0).astype(np.float32), landmarks.axes.take(rows, 0).astype(np.float32)
    x, y = (along[:, None] - along[:, :, None] for along in points.transpose(2, 0, 1))
    (a, b), (c, d) = axes.transpose(2, 3, 0, 1)[..., None]
    determinant = a * d - b * c
    return (d / determinant) * x - (b / determinant) * y, (a / determinant) * y - (c / determinant) * x
