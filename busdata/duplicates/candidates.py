"""Propose the pairs of frames that are worth aligning, without comparing all pairs."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from busdata.arrays import Integers
from busdata.duplicates.alignment import GIST_SIMILARITY
from busdata.duplicates.cells import Cells
from busdata.duplicates.descriptors import BETWEEN, LENGTH
from busdata.duplicates.entries import Entries
from busdata.duplicates.frames import Frames
from busdata.duplicates.incremental import remembered_nearest
from busdata.duplicates.nearest import Index, parted
from busdata.duplicates.prefilter import lie_alike
from busdata.parallel import each

NEIGHBOURS = 4  # that one landmark votes for
SHORTLIST = 8  # owners and poses with two votes or more from one frame; 32 hold hardly more copies
CONVINCING = 4  # in perfect votes; a choice with less support must also pass a glance
MOST_PROPOSALS = 4  # by the landmarks of one frame; a larger group is joined through its members
GIST_NEIGHBOURS = 2

# A vote is one number, so that a plain sort counts votes: its voter, then an owner, a pose, a frame and a weight.
VOTER_BITS, FRAME_BITS, POSE_BITS, WEIGHT_BITS = 5, 24, 3, 7
CHOICE_BITS = FRAME_BITS + POSE_BITS


class Candidate(NamedTuple):
    a: int
    b: int  # above a
    pose: int  # of a, in which it resembles b


class Proposer:
    """An index of the frames. A frame never proposes those with the same owner, such as its series."""

    def __init__(self, frames: Frames) -> None:
        entries = Entries.of(frames)
        self.gists, self._frames, self._entries = entries.gists, frames, entries
        self._by_gist = Index(self.gists, Cells(*self.gists.shape))
        self._by_landmark = Index(entries.vectors, entries.cells, entries.visits)
        self._origins = np.repeat(np.arange(len(frames), dtype=np.int32) << POSE_BITS, entries.sizes) | entries.poses

    def propose(self, asking: Integers, owners: Integers, name: str = "") -> list[Candidate]:
        """Partners for the frames `asking`, in order. The search takes up the last one of that `name`."""
        proposals = np.vstack([self._by_layout(asking, owners, name), self._by_landmarks(asking, owners, name)])
        a, b, pose = proposals.T
        proposals[a > b] = np.c_[b, a, BETWEEN[0, pose]][a > b]
        shape = len(owners), len(owners), len(BETWEEN)
        distinct = np.unravel_index(np.unique(np.ravel_multi_index((a, b, pose), shape)), shape)
        return list(map(Candidate, *(column.tolist() for column in distinct)))

    def _by_layout(self, asking: Integers, owners: Integers, name: str) -> Integers:
        queries, neighbours = remembered_nearest(
            self._frames, self._by_gist, np.ones(len(owners), int), asking, owners, GIST_NEIGHBOURS, f"gists/{name}"
        )
        rows, products = parted(neighbours)
        query, rank = np.nonzero(products >= GIST_SIMILARITY * LENGTH**2)
        return np.column_stack([queries[query], rows[query, rank], np.zeros_like(query)])

    def _by_landmarks(self, asking: Integers, owners: Integers, name: str) -> Integers:
        shortlist = np.vstack([np.empty((0, 4), int), *self._by_votes(asking, owners, name)])
        proposals, kept = shortlist[:, :3], shortlist[:, 3] >= CONVINCING * LENGTH
        kept[~kept] = lie_alike(self._frames, self._entries, proposals[~kept], name)
        return np.asarray(proposals[kept][_ranks(proposals[kept, 0]) < MOST_PROPOSALS])

    def _by_votes(self, asking: Integers, owners: Integers, name: str) -> list[Integers]:
        queries, neighbours = remembered_nearest(
            self._frames, self._by_landmark, self._entries.sizes, asking, owners, NEIGHBOURS, f"landmarks/{name}"
        )
        origins = self._origins.take(queries)
        firsts = np.arange(0, len(owners), 2**VOTER_BITS, dtype=np.int32)
        starts = np.searchsorted(origins, firsts << POSE_BITS).tolist()
        parts = [slice(start, end) for start, end in pairwise([*starts, len(queries)]) if start < end]
        return list(each(lambda part: self._elect(origins[part], neighbours[part], owners), parts, "Voting"))

    def _elect(self, origins: Integers, neighbours: Integers, owners: Integers) -> Integers:
        """Each voter's best owners and poses, best first: rows of voter, the owner's best frame, pose and support."""
        first = int(origins[0]) >> POSE_BITS
        votes = np.sort(self._votes(origins - (first << POSE_BITS), neighbours, owners))
        seconded = np.flatnonzero(np.diff(votes >> WEIGHT_BITS + FRAME_BITS) == 0)
        votes = votes[np.union1d(seconded, seconded + 1)]
        options, starts = np.unique(votes >> WEIGHT_BITS, return_index=True)
        weights = np.add.reduceat(votes % 2**WEIGHT_BITS, starts)
        ballots, starts = np.unique(options >> FRAME_BITS, return_index=True)
        winners = options[np.lexsort((-weights, options >> FRAME_BITS))[starts]] % 2**FRAME_BITS
        voters, support = first + (ballots >> CHOICE_BITS), np.add.reduceat(weights, starts)
        rows = np.column_stack([voters, winners, ballots % 2**POSE_BITS, support])
        return np.asarray(rows[np.lexsort((-support, voters))][_ranks(voters) < SHORTLIST])

    def _votes(self, origins: Integers, neighbours: Integers, owners: Integers) -> Integers:
        """A landmark has one vote for each owner and pose among its neighbours, weighted by their likeness."""
        rows, products = (np.ascontiguousarray(half.T) for half in parted(neighbours))
        found, pose = self._origins.take(rows), 2**POSE_BITS - 1
        voted = found >> POSE_BITS
        choice = owners.take(voted) << POSE_BITS | BETWEEN.take((origins & pose) << POSE_BITS | found & pose)
        counted = products > 0
        for rank in range(1, NEIGHBOURS):  # neighbours come in rising order, and the closest of an owner's counts
            counted[:-rank] &= choice[:-rank] != choice[rank:]
        voters, weights = (origins >> POSE_BITS).astype(np.int64), np.minimum(products // LENGTH, LENGTH)
        return np.asarray((((voters << CHOICE_BITS | choice) << FRAME_BITS | voted) << WEIGHT_BITS | weights)[counted])


def _ranks(ordered: Integers) -> Integers:
    """The position of each value among its equals."""
    return np.asarray(np.arange(len(ordered)) - np.searchsorted(ordered, ordered))
