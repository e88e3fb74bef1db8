"""Propose the pairs of frames that are worth aligning, without comparing all pairs.

A frame proposes those with the closest gists, and those for which its landmarks vote. Among many strangers a hard copy
gets only a vote or two, as do some of the strangers. But the strangers' matching landmarks are scattered, which a
prefilter tells at a thirtieth of a proof's cost.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from busdata.arrays import Integers
from busdata.duplicates.fingerprint import GIST, GIST_SIMILARITY, LENGTH, Fingerprint, Frames
from busdata.duplicates.index import CENTRES, Cells, Index, incremental_nearest, unpack_neighbours
from busdata.duplicates.landmarks import LANDMARK, MOST_LANDMARKS, TERMS, find_landmarks
from busdata.duplicates.matching import Landmarks, worth
from busdata.duplicates.series import key_frames
from busdata.parallel import each
from busdata.store.cache import KEYS_AT_ONCE

INDEXED_AT_ONCE = 4000  # frames, whose fingerprints take 29 kB each

NEIGHBOURS = 4  # that one landmark votes for
SHORTLIST = 6  # groups with the most votes from one frame
CONVINCING = 4  # in perfect votes; a choice with less must also pass the prefilter
AGREEING = 0.7  # in perfect matches; one stranger in 300 has as many, and nine in ten crops to a tenth
MOST_PROPOSALS = 4  # by the landmarks of one frame; a larger group is joined through its members
GIST_NEIGHBOURS = 2

# A vote is one number, so that a plain sort counts votes: its voter, then a group, a frame and a weight.
VOTER_BITS, FRAME_BITS, WEIGHT_BITS = 7, 24, 8
PERFECT = 2**WEIGHT_BITS - 1
MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that a pair's number depends on the order of its frames


class Proposer:
    """Index the frames once, to propose partners for any of them. Of a series, only key frames have landmarks."""

    def __init__(self, frames: Frames) -> None:
        gists = _gists(frames)
        self.is_key = key_frames(frames, gists)
        cells = Cells(MOST_LANDMARKS * int(self.is_key.sum()), TERMS, np.load(CENTRES))
        self.landmarks, visits = _landmarks(frames, np.flatnonzero(self.is_key), cells)
        self._frames = frames
        self._gist_index = Index(gists, Cells(*gists.shape))
        self._landmark_index = Index(self.landmarks.descriptor, cells, visits)
        self._frame_of_row = np.repeat(np.arange(len(frames), dtype=np.int32), self.landmarks.sizes)

    def propose(self, queried: Integers, groups: Integers, name: str = "") -> list[tuple[int, int]]:
        """List partners for the `queried` frames: first each one's likeliest, then its second, and so on.

        Each frame has one of `groups`, such as its series, and never proposes a frame of the same. The search resumes
        the last one of that `name`.
        """
        proposals = np.vstack([self._by_landmarks(queried, groups, name), self._by_gist(queried, groups, name)])
        proposals = proposals[np.argsort(proposals[:, 0], kind="stable")]
        pairs = np.sort(proposals[np.argsort(_ranks(proposals[:, 0]), kind="stable")])
        return list(dict.fromkeys(map(tuple, pairs.tolist())))

    def _by_gist(self, queried: Integers, groups: Integers, name: str) -> Integers:
        """Propose the frames that look alike as a whole, as rows of frame and partner."""
        sizes = np.ones(len(groups), int)
        is_query = np.isin(np.arange(len(groups)), queried)
        neighbours = incremental_nearest(
            self._frames, self._gist_index, sizes, is_query, groups, GIST_NEIGHBOURS, f"gists/{name}"
        )
        rows, products = unpack_neighbours(neighbours[:, ::-1].copy())
        query, rank = np.nonzero(products >= GIST_SIMILARITY * LENGTH**2)
        return np.column_stack([np.flatnonzero(is_query)[query], rows[query, rank]])

    def _by_landmarks(self, queried: Integers, groups: Integers, name: str) -> Integers:
        """Propose the frames with the most votes, as rows of frame and partner."""
        shortlist = np.vstack([np.empty((0, 3), int), *self._shortlists(queried, groups, name)])
        proposals, votes = shortlist[:, :2], shortlist[:, 2]
        kept = votes >= CONVINCING * PERFECT
        kept[~kept] = prefilter(self._frames, self.landmarks, proposals[~kept], name)
        proposals = proposals[kept]
        return np.asarray(proposals[_ranks(proposals[:, 0]) < MOST_PROPOSALS])

    def _shortlists(self, queried: Integers, groups: Integers, name: str) -> list[Integers]:
        """Find the landmarks' neighbours, and count their votes for as many voters at once as VOTER_BITS allow."""
        sizes = self.landmarks.sizes
        is_query = np.repeat(np.isin(np.arange(len(groups)), queried), sizes) & self.landmarks.votes
        neighbours = incremental_nearest(
            self._frames, self._landmark_index, sizes, is_query, groups, NEIGHBOURS, f"landmarks/{name}"
        )
        voters = self._frame_of_row[is_query]
        starts = np.searchsorted(voters, np.arange(0, len(groups), 2**VOTER_BITS)).tolist()
        parts = [slice(start, end) for start, end in pairwise([*starts, len(voters)]) if start < end]
        return list(each(lambda part: self._count_votes(voters[part], neighbours[part], groups), parts, "Voting"))

    def _count_votes(self, voters: Integers, neighbours: Integers, groups: Integers) -> Integers:
        """Shortlist each voter's groups, best first: rows of voter, the group's best frame, and its votes."""
        first_voter = int(voters[0])
        votes = np.sort(self._votes(voters - first_voter, neighbours, groups))

        # A choice is a voter's group, and an option is one frame within it.
        options, option_starts = np.unique(votes >> WEIGHT_BITS, return_index=True)
        weights = np.add.reduceat(votes % 2**WEIGHT_BITS, option_starts)
        choices, choice_starts = np.unique(options >> FRAME_BITS, return_index=True)
        heaviest_first = np.lexsort((-weights, options >> FRAME_BITS))
        best_frames = options[heaviest_first[choice_starts]] % 2**FRAME_BITS
        totals = np.add.reduceat(weights, choice_starts)

        choosers = first_voter + (choices >> FRAME_BITS)
        best_first = np.column_stack([choosers, best_frames, totals])[np.lexsort((-totals, choosers))]
        return np.asarray(best_first[_ranks(choosers) < SHORTLIST])

    def _votes(self, voters: Integers, neighbours: Integers, groups: Integers) -> Integers:
        """Give each landmark one vote for each group among its neighbours, weighted by their likeness."""
        rows, products = unpack_neighbours(neighbours)
        found = self._frame_of_row.take(rows.T)
        choices = groups.take(found)
        weights = (PERFECT * worth(products.T / np.float32(LENGTH**2))).astype(np.int64)
        counted = weights > 0
        for rank in range(1, NEIGHBOURS):  # neighbours come in rising order, and the closest of a group's counts
            counted[:-rank] &= choices[:-rank] != choices[rank:]
        votes = ((voters.astype(np.int64) << FRAME_BITS | choices) << FRAME_BITS | found) << WEIGHT_BITS | weights
        return np.asarray(votes[counted])


def prefilter(frames: Frames, landmarks: Landmarks, pairs: Integers, name: str) -> Integers:
    """Flag the rows (a, b) whose matching landmarks are arranged alike in both frames.

    The cache keeps the results of the last call of that `name`.
    """
    key = f"prefilter/{name}"
    hashes = np.array([int(pixel_hash[:16], 16) for pixel_hash in frames.pixel_hashes], np.uint64)
    numbers = hashes[pairs[:, 0]] * MIXER + hashes[pairs[:, 1]]
    passed, failed = frames.cache.fetch(key) or (numbers[:0], numbers[:0])
    alike = np.isin(numbers, passed)
    new = np.flatnonzero(~alike & ~np.isin(numbers, failed))
    if len(new):
        alike[new] = landmarks.support(pairs[new]) >= AGREEING
        frames.cache.stow(key, [numbers[alike], numbers[~alike]])
    return alike


def _ranks(ordered: Integers) -> Integers:
    """The position of each value among its equals."""
    return np.asarray(np.arange(len(ordered)) - np.searchsorted(ordered, ordered))


def _gists(frames: Frames) -> Integers:
    """Give each frame's gist. The cache keeps those of the last call together, which spares reading fingerprints."""
    hashes = np.array(frames.pixel_hashes, "S32")
    known_hashes, known = frames.cache.fetch("gists") or (hashes[:0], np.empty((0, GIST**2), np.int8))
    gists = np.empty((len(frames), GIST**2), np.int8)
    _, ours, theirs = np.intersect1d(hashes, known_hashes, return_indices=True)
    gists[ours] = known[theirs]
    new = np.setdiff1d(np.arange(len(frames)), ours)
    for frame in new.tolist():
        gists[frame] = frames.fingerprint(frame).gist
    if len(new):
        frames.cache.stow("gists", [hashes, gists])
    return gists


def _landmarks(frames: Frames, keys: Integers, cells: Cells) -> tuple[Landmarks, Integers]:
    """Give the landmarks of the `keys`, and the cells that each visits."""
    row_type = np.dtype([*LANDMARK.descr, ("visits", cells.visit)])
    sizes = np.zeros(len(frames), int)
    columns = {name: bytearray() for name in row_type.names or ()}
    for batch, entries in _cached_rows(frames, keys.tolist(), cells, row_type):
        sizes[batch] = [len(entry) // row_type.itemsize for entry in entries]
        rows = np.frombuffer(b"".join(entries), row_type)
        for name, column in columns.items():
            column += rows[name].tobytes()  # grows in place, where joining parts would take twice the memory
    *arrays, visits = (np.frombuffer(column, row_type[name]) for name, column in columns.items())
    return Landmarks(sizes, *arrays), visits


def _cached_rows(
    frames: Frames, keys: Sequence[int], cells: Cells, row_type: np.dtype[np.void]
) -> Iterator[tuple[Sequence[int], list[bytes]]]:
    """Yield batches of frames, with each one's landmarks as bytes."""

    def pack(fingerprint: Fingerprint) -> bytes:
        landmarks = find_landmarks(fingerprint)
        rows = np.empty(len(landmarks), row_type)
        rows[list(LANDMARK.names or ())] = landmarks
        rows["visits"] = cells.visits(landmarks["descriptor"])
        return rows.tobytes()

    for start in range(0, len(keys), INDEXED_AT_ONCE):
        batch = keys[start : start + INDEXED_AT_ONCE]
        names = [f"landmarks/{cells.name}/{frames.pixel_hashes[frame]}" for frame in batch]
        entries: dict[str, bytes] = {}
        for at in range(0, len(names), KEYS_AT_ONCE):
            entries |= frames.cache.gather(names[at : at + KEYS_AT_ONCE])
        missing = [at for at, name in enumerate(names) if name not in entries]
        fingerprints = [frames.fingerprint(batch[at]) for at in missing]
        for at, entry in zip(missing, each(pack, fingerprints, "Indexing", batch=32, pure=True), strict=True):
            entries[names[at]] = frames.cache[names[at]] = entry
        yield batch, [entries[name] for name in names]
