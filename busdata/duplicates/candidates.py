"""Propose the pairs of frames that are worth aligning, without comparing all pairs.

A frame proposes those with the closest gists, and those for which its landmarks vote. Among many strangers a hard copy
gets only a vote or two, as do some of the strangers. But the strangers' matching landmarks are scattered, which a
prefilter tells at a fortieth of a proof's cost.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from busdata.arrays import Floats, Integers
from busdata.duplicates.fingerprint import (
    BETWEEN,
    BLOBS,
    GIST,
    GIST_SIMILARITY,
    LENGTH,
    POSES,
    SCALES,
    SQUASHED_SCALES,
    TERMS,
    Fingerprint,
    Frames,
    posed,
    searchable,
    standard_pose,
)
from busdata.duplicates.index import Cells, Index, incremental_nearest, unpack_neighbours
from busdata.parallel import each

# The indexes' entries.
CENTRES = Path(__file__).with_name("centres.npy")  # by k-means over phantoms, whose landmarks lie as real scans' do
OWN_POSE_SCALES = (2, 3)  # also searched in their own pose: new speckle often changes a patch's standard pose
USUAL_VECTORS = 160  # of a frame
MOST_VECTORS = BLOBS * (len(SCALES) + len(SQUASHED_SCALES) + len(OWN_POSE_SCALES))
STEP = 2  # pixels of texture, so that a byte holds a coordinate
INDEXED_AT_ONCE = 64  # frames

# Voting.
NEIGHBOURS = 4  # that one landmark votes for
SHORTLIST = 8  # groups and poses with two votes or more from one frame; 32 hold hardly more copies
CONVINCING = 4  # in perfect votes; a choice with less support must also pass the prefilter
MOST_PROPOSALS = 4  # by the landmarks of one frame; a larger group is joined through its members
GIST_NEIGHBOURS = 2

# A vote is one number, so that a plain sort counts votes: its voter, then a group, a pose, a frame and a weight.
VOTER_BITS, FRAME_BITS, POSE_BITS, WEIGHT_BITS = 5, 24, 3, 7
CHOICE_BITS = FRAME_BITS + POSE_BITS

# The prefilter.
MATCHES = 16  # the most alike landmarks; 12 or 24 lose more copies
APART = 24  # pixels of texture; nearer landmarks, such as one blob at two scales, agree between strangers too
TURN = 0.35  # tangent of the angle that a slight turn and a squash leave between a line and its match
STRETCH = 2.2  # of one against the other
FEWEST_TRIANGLES = 24  # one shortlisted stranger in forty has as many, and 210 of 211 hard copies with few votes
MATCHED_AT_ONCE = 4  # pairs whose products fit in the processor's cache
PREFILTERED_AT_ONCE = 256  # pairs
MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that a pair's number depends on the order of its frames


class Candidate(NamedTuple):
    """Two frames that may show the same tissue."""

    a: int
    b: int  # above a
    pose: int  # of a, in which it resembles b


@dataclass(frozen=True)
class Entries:
    """What the indexes hold of all frames: for each a gist, and a row for each vector of its landmarks.

    A frame's entry is cached, being a fifth the size of its fingerprint and already placed in its cells.
    """

    cells: Cells
    gists: Integers  # of each frame
    sizes: Integers  # its number of vectors
    vectors: Integers  # of the landmarks, frame after frame
    poses: Integers  # in which each vector shows its landmark
    points: Integers  # where it lies, in steps
    visits: Integers  # the cells of each vector

    @classmethod
    def of(cls, frames: Frames) -> "Entries":
        cells = Cells(USUAL_VECTORS * len(frames), len(TERMS), np.load(CENTRES))
        row_type = _row_type(cells)
        numbers = range(len(frames))
        batches = [numbers[start : start + INDEXED_AT_ONCE] for start in numbers[::INDEXED_AT_ONCE]]
        gists = bytearray()
        sizes = []
        columns = {name: bytearray() for name in row_type.names or ()}
        for entries in each(lambda batch: _cached_entries(frames, batch, cells), batches, "Indexing", batch=1):
            packed_rows = []
            for entry in entries:
                gists += entry[: GIST**2]
                packed_rows.append(entry[GIST**2 :])
                sizes.append((len(entry) - GIST**2) // row_type.itemsize)
            rows = np.frombuffer(b"".join(packed_rows), row_type)
            for name, column in columns.items():
                column += rows[name].tobytes()  # grows in place, where joining parts would take twice the memory
        arrays = [np.frombuffer(column, row_type[name]) for name, column in columns.items()]
        return cls(cells, np.frombuffer(gists, np.int8).reshape(-1, GIST**2), np.array(sizes), *arrays)

    def rows(self, frames: Integers) -> Integers:
        """Give the rows of each frame's vectors, padded to one length with its last."""
        offsets = np.minimum(np.arange(MOST_VECTORS), self.sizes[frames, None] - 1)
        return np.asarray(self._starts[frames, None] + offsets)

    def places(self, rows: Integers) -> Floats:
        """Give the points of these rows, in pixels of texture."""
        return np.asarray(self.points.take(rows, 0) * np.float32(STEP))

    @cached_property
    def _starts(self) -> Integers:
        return np.asarray(self.sizes.cumsum() - self.sizes)


def landmark_vectors(landmarks: Integers) -> tuple[Integers, Integers, Integers]:
    """Give the vectors that stand for the landmarks, with the pose and the landmark of each."""
    standard = standard_pose(landmarks["descriptor"])
    twice = (standard > 0) & np.isin(landmarks["scale"], OWN_POSE_SCALES)
    rows, own_pose = np.nonzero(np.c_[np.ones_like(twice), twice])
    poses = np.where(own_pose, 0, standard[rows])
    return searchable(posed(landmarks["descriptor"][rows], poses)), poses, rows


def _row_type(cells: Cells) -> np.dtype[np.void]:
    return np.dtype([("vector", "i1", len(TERMS)), ("pose", "u1"), ("point", "u1", 2), ("visits", cells.visit)])


def _cached_entries(frames: Frames, batch: range, cells: Cells) -> list[bytes]:
    keys = {frame: f"entry/{cells.name}/{frames.pixel_hashes[frame]}" for frame in batch}
    entries = frames.cache.gather(keys.values())
    missing = [frame for frame in batch if keys[frame] not in entries]
    if missing:
        fingerprints = [frames.fingerprint(frame) for frame in missing]
        for frame, entry in zip(missing, _pack_entries(fingerprints, cells), strict=True):
            entries[keys[frame]] = entry
            frames.cache[keys[frame]] = entry
    return [entries[key] for key in keys.values()]


def _pack_entries(fingerprints: Sequence[Fingerprint], cells: Cells) -> list[bytes]:
    """Pack each frame's entry as bytes: its gist, and then its rows."""
    landmarks = np.concatenate([one.landmarks for one in fingerprints])
    vectors, poses, landmark = landmark_vectors(landmarks)
    rows = np.empty(len(vectors), _row_type(cells))
    rows["vector"] = vectors
    rows["pose"] = poses
    rows["point"] = np.rint(landmarks["point"][landmark] / STEP)
    rows["visits"] = cells.visits(vectors)
    landmark_ends = np.cumsum([len(one.landmarks) for one in fingerprints])
    row_ends = np.searchsorted(landmark, landmark_ends)
    rows_by_frame = np.split(rows, row_ends[:-1])
    return [one.gist.tobytes() + own.tobytes() for one, own in zip(fingerprints, rows_by_frame, strict=True)]


class Proposer:
    """Index the frames once, to propose partners for any of them."""

    def __init__(self, frames: Frames) -> None:
        entries = Entries.of(frames)
        self.gists = entries.gists
        self._frames = frames
        self._entries = entries
        self._gist_index = Index(self.gists, Cells(*self.gists.shape))
        self._landmark_index = Index(entries.vectors, entries.cells, entries.visits)
        # A vector's origin is one number: its frame above its pose.
        self._origins = np.repeat(np.arange(len(frames), dtype=np.int32) << POSE_BITS, entries.sizes) | entries.poses

    def propose(self, queried: Integers, groups: Integers, name: str = "") -> list[Candidate]:
        """List partners for the `queried` frames, in order. The search resumes the last one of that `name`.

        Each frame has one of `groups`, such as its series, and never proposes a frame of the same.
        """
        proposals = np.vstack([self._by_gist(queried, groups, name), self._by_landmarks(queried, groups, name)])
        a, b, pose = proposals.T
        backwards = a > b
        proposals[backwards] = np.c_[b, a, BETWEEN[0, pose]][backwards]  # which a, b and pose are views of
        shape = len(groups), len(groups), len(BETWEEN)
        distinct = np.unique(np.ravel_multi_index((a, b, pose), shape))
        a, b, pose = np.unravel_index(distinct, shape)
        return list(map(Candidate, a.tolist(), b.tolist(), pose.tolist()))

    def _by_gist(self, queried: Integers, groups: Integers, name: str) -> Integers:
        """Propose the frames that look alike as a whole, as rows of frame, partner and pose."""
        sizes = np.ones(len(groups), int)
        queries, neighbours = incremental_nearest(
            self._frames, self._gist_index, sizes, queried, groups, GIST_NEIGHBOURS, f"gists/{name}"
        )
        rows, products = unpack_neighbours(neighbours)
        query, rank = np.nonzero(products >= GIST_SIMILARITY * LENGTH**2)
        return np.column_stack([queries[query], rows[query, rank], np.zeros_like(query)])

    def _by_landmarks(self, queried: Integers, groups: Integers, name: str) -> Integers:
        """Propose the frames with the most votes, as rows of frame, partner and pose."""
        shortlist = np.vstack([np.empty((0, 4), int), *self._shortlists(queried, groups, name)])
        proposals, support = shortlist[:, :3], shortlist[:, 3]
        kept = support >= CONVINCING * LENGTH
        kept[~kept] = prefilter(self._frames, self._entries, proposals[~kept], name)
        proposals = proposals[kept]
        return np.asarray(proposals[_ranks(proposals[:, 0]) < MOST_PROPOSALS])

    def _shortlists(self, queried: Integers, groups: Integers, name: str) -> list[Integers]:
        """Find the landmarks' neighbours, and count their votes for as many voters at once as VOTER_BITS allow."""
        queries, neighbours = incremental_nearest(
            self._frames, self._landmark_index, self._entries.sizes, queried, groups, NEIGHBOURS, f"landmarks/{name}"
        )
        origins = self._origins.take(queries)
        first_voters = np.arange(0, len(groups), 2**VOTER_BITS, dtype=np.int32)
        starts = np.searchsorted(origins, first_voters << POSE_BITS).tolist()
        parts = [slice(start, end) for start, end in pairwise([*starts, len(queries)]) if start < end]
        return list(each(lambda part: self._count_votes(origins[part], neighbours[part], groups), parts, "Voting"))

    def _count_votes(self, origins: Integers, neighbours: Integers, groups: Integers) -> Integers:
        """Shortlist each voter's groups and poses, best first: rows of voter, the group's best frame, pose, support."""
        first_voter = int(origins[0]) >> POSE_BITS
        votes = np.sort(self._votes(origins - (first_voter << POSE_BITS), neighbours, groups))

        # A choice is a voter's group and pose. It needs two votes.
        repeated = np.flatnonzero(np.diff(votes >> (WEIGHT_BITS + FRAME_BITS)) == 0)
        votes = votes[np.union1d(repeated, repeated + 1)]

        # An option is one frame within a choice.
        options, option_starts = np.unique(votes >> WEIGHT_BITS, return_index=True)
        weights = np.add.reduceat(votes % 2**WEIGHT_BITS, option_starts)
        choices, choice_starts = np.unique(options >> FRAME_BITS, return_index=True)
        heaviest_first = np.lexsort((-weights, options >> FRAME_BITS))
        best_frames = options[heaviest_first[choice_starts]] % 2**FRAME_BITS
        support = np.add.reduceat(weights, choice_starts)

        voters = first_voter + (choices >> CHOICE_BITS)
        rows = np.column_stack([voters, best_frames, choices % 2**POSE_BITS, support])
        best_first = rows[np.lexsort((-support, voters))]
        return np.asarray(best_first[_ranks(voters) < SHORTLIST])

    def _votes(self, origins: Integers, neighbours: Integers, groups: Integers) -> Integers:
        """Give each landmark one vote for each group and pose among its neighbours, weighted by their likeness."""
        rows, products = unpack_neighbours(neighbours)
        rows, products = np.ascontiguousarray(rows.T), np.ascontiguousarray(products.T)
        found = self._origins.take(rows)
        found_frames = found >> POSE_BITS
        pose_mask = 2**POSE_BITS - 1
        poses = BETWEEN.take((origins & pose_mask) << POSE_BITS | (found & pose_mask))
        choices = groups.take(found_frames) << POSE_BITS | poses
        counted = products > 0
        for rank in range(1, NEIGHBOURS):  # neighbours come in rising order, and the closest of a group's counts
            counted[:-rank] &= choices[:-rank] != choices[rank:]
        voters = (origins >> POSE_BITS).astype(np.int64)
        weights = np.minimum(products // LENGTH, LENGTH)
        votes = ((voters << CHOICE_BITS | choices) << FRAME_BITS | found_frames) << WEIGHT_BITS | weights
        return np.asarray(votes[counted])


def _ranks(ordered: Integers) -> Integers:
    """The position of each value among its equals."""
    return np.asarray(np.arange(len(ordered)) - np.searchsorted(ordered, ordered))


def prefilter(frames: Frames, entries: Entries, pairs: Integers, name: str) -> Integers:
    """Flag the rows (a, b, pose of a) whose matching landmarks are arranged alike in both frames.

    The cache keeps the results of the last call of that `name`.
    """
    key = f"glances/{name}"
    hashes = np.array([int(pixel_hash[:16], 16) for pixel_hash in frames.pixel_hashes], np.uint64)
    a, b, pose = pairs.T
    numbers = hashes[a] * MIXER + hashes[b] + pose.astype(np.uint64)
    passed, failed = frames.cache.fetch(key) or (numbers[:0], numbers[:0])
    alike = np.isin(numbers, passed)
    new = np.flatnonzero(~alike & ~np.isin(numbers, failed))
    if len(new):
        starts = range(0, len(new), PREFILTERED_AT_ONCE)
        batches = [pairs[new[start : start + PREFILTERED_AT_ONCE]] for start in starts]
        counts = each(lambda batch: count_triangles(entries, batch), batches, "Sifting", batch=1)
        alike[new] = np.concatenate(list(counts)) >= FEWEST_TRIANGLES
        frames.cache.stow(key, [numbers[alike], numbers[~alike]])
    return alike


def count_triangles(entries: Entries, pairs: Integers) -> Floats:
    """Count, for each pair, the triples of matched landmarks that span much the same triangle in both frames."""
    a, b, pose = pairs.T
    ours, theirs, matched = _matches(entries, entries.rows(a), entries.rows(b), pose)
    turns = POSES[pose].transpose(0, 2, 1).astype(np.float32)
    x, y = _lines(entries.places(ours) @ turns)
    u, v = _lines(entries.places(theirs))
    squared_lengths = x * x + y * y, u * u + v * v
    shorter, longer = np.minimum(*squared_lengths), np.maximum(*squared_lengths)
    long_enough = shorter > APART**2
    same_length = longer < STRETCH**2 * shorter
    same_direction = np.abs(x * v - y * u) < TURN * (x * u + y * v)
    ends_matched = matched[:, None] & matched[:, :, None]
    sides = (long_enough & same_length & same_direction & ends_matched).astype(np.float32)
    return np.asarray((sides @ sides * sides).sum((1, 2)) / 6)  # a triangle is walked from 3 corners in 2 directions


def _matches(entries: Entries, ours: Integers, theirs: Integers, pose: Integers) -> tuple[Integers, Integers, Integers]:
    """Find, for each pair, the rows of the most alike vectors on either side, and flag those that are matches."""
    partners = np.empty(ours.shape, np.intp)
    likeness = np.empty(ours.shape, np.float32)
    for start in range(0, len(ours), MATCHED_AT_ONCE):
        some = slice(start, start + MATCHED_AT_ONCE)
        our_vectors = entries.vectors.take(ours[some], 0).astype(np.float32)
        their_vectors = entries.vectors.take(theirs[some], 0).astype(np.float32)
        products = our_vectors @ their_vectors.transpose(0, 2, 1)
        products.argmax(2, out=partners[some])
        likeness[some] = np.take_along_axis(products, partners[some, :, None], 2)[..., 0]
    theirs = np.take_along_axis(theirs, partners, 1)
    likeness *= BETWEEN[entries.poses[ours], entries.poses[theirs]] == pose[:, None]  # another pose is no match
    likeness[:, 1:] *= np.diff(ours) > 0  # nor is the padding
    best = np.argsort(-likeness, kind="stable")[:, :MATCHES]
    matched = np.take_along_axis(likeness, best, 1) > 0
    return np.take_along_axis(ours, best, 1), np.take_along_axis(theirs, best, 1), matched


def _lines(points: Floats) -> tuple[Floats, Floats]:
    """The lines from each point to each other, along x and along y."""
    x, y = points[..., 0], points[..., 1]
    return x[:, None] - x[:, :, None], y[:, None] - y[:, :, None]
