"""Propose the pairs of frames that are worth aligning, without comparing all pairs."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from busdata.arrays import Integers
from busdata.duplicates.alignment import GIST_SIMILARITY
from busdata.duplicates.cells import NOBODY, Cells
from busdata.duplicates.descriptors import BETWEEN, LENGTH
from busdata.duplicates.entries import Entries
from busdata.duplicates.frames import Frames
from busdata.duplicates.nearest import Index, parted
from busdata.duplicates.remembered import remembered_nearest
from busdata.parallel import each

NEIGHBOURS = 4  # that one landmark votes for
FEWEST_VOTES = 3  # from one frame's landmarks, for one other owner in one pose
MOST_PROPOSALS = 4  # by the landmarks of one frame; a larger group is joined through its members
GIST_NEIGHBOURS = 2

# A vote is one number, so that a plain sort counts votes: its voter, and then an owner, a pose and a frame.
VOTER_BITS, FRAME_BITS, POSE_BITS = 7, 26, 3
CHOICE_BITS = FRAME_BITS + POSE_BITS


class Candidate(NamedTuple):
    a: int
    b: int  # above a
    pose: int  # of a, in which it resembles b


class Proposer:
    """An index of the frames. A frame never proposes those with the same owner, such as its series."""

    def __init__(self, frames: Frames) -> None:
        entries = Entries.of(frames)
        self.gists, self._frames, self._sizes = entries.gists, frames, entries.sizes
        self._by_gist = Index(self.gists, Cells(*self.gists.shape))
        self._by_landmark = Index(entries.vectors, entries.cells, entries.visits)
        self._origins = np.repeat(np.arange(len(frames), dtype=np.int32) << POSE_BITS, self._sizes) | entries.poses

    def propose(self, asking: Integers, owners: Integers, name: str = "") -> list[Candidate]:
        """Partners for the frames `asking`, in order. The search takes up the last one of that `name`."""
        proposals = np.vstack([self._by_layout(asking, owners, name), *self._by_votes(asking, owners, name)])
        a, b, pose = proposals.T
        proposals[a > b] = np.c_[b, a, BETWEEN[0, pose]][a > b]
        shape = len(owners), len(owners), len(BETWEEN)
        distinct = np.unravel_index(np.unique(np.ravel_multi_index((a, b, pose), shape)), shape)
        return list(map(Candidate, *(column.tolist() for column in distinct)))

    def _by_layout(self, asking: Integers, owners: Integers, name: str) -> Integers:
        queries, neighbours = remembered_nearest(
            self._frames, self._by_gist, np.ones_like(self._sizes), asking, owners, GIST_NEIGHBOURS, f"gists/{name}"
        )
        rows, products = parted(neighbours)
        query, rank = np.nonzero(products >= GIST_SIMILARITY * LENGTH**2)
        return np.column_stack([queries[query], rows[query, rank], np.zeros_like(query)])

    def _by_votes(self, asking: Integers, owners: Integers, name: str) -> list[Integers]:
        queries, neighbours = remembered_nearest(
            self._frames, self._by_landmark, self._sizes, asking, owners, NEIGHBOURS, f"landmarks/{name}"
        )
        origins = self._origins.take(queries)
        starts = np.searchsorted(
            origins, np.arange(0, len(owners), 2**VOTER_BITS, dtype=np.int32) << POSE_BITS
        ).tolist()
        parts = [slice(start, end) for start, end in pairwise([*starts, len(queries)]) if start < end]
        return list(each(lambda part: self._elect(origins[part], neighbours[part], owners), parts, "Voting", batch=1))

    def _elect(self, origins: Integers, neighbours: Integers, owners: Integers) -> Integers:
        """Each voter's best owners and poses, each with the owner's most voted frame."""
        first = int(origins[0]) >> POSE_BITS
        votes = np.sort(self._votes(origins - (first << POSE_BITS), neighbours, owners))
        ballots = votes >> FRAME_BITS
        ends = np.flatnonzero(ballots[FEWEST_VOTES - 1 :] == ballots[: 1 - FEWEST_VOTES])
        options, support = np.unique(votes[np.unique(ends[:, None] + np.arange(FEWEST_VOTES))], return_counts=True)
        options = options[np.lexsort((-support, options >> FRAME_BITS))]
        winners = options[_ranks(options >> FRAME_BITS) == 0]
        won = winners >> FRAME_BITS
        counts = np.searchsorted(ballots, won, "right") - np.searchsorted(ballots, won)
        proposals = np.column_stack([first + (won >> CHOICE_BITS), winners % 2**FRAME_BITS, won % 2**POSE_BITS])
        return np.asarray(proposals[np.lexsort((-counts, proposals[:, 0]))][_ranks(proposals[:, 0]) < MOST_PROPOSALS])

    def _votes(self, origins: Integers, neighbours: Integers, owners: Integers) -> Integers:
        """A landmark has one vote for each owner and pose among its neighbours."""
        rows, products = (half.T for half in parted(neighbours))
        found, pose = self._origins.take(rows), 2**POSE_BITS - 1
        voted = found >> POSE_BITS
        choice = owners.take(voted) << POSE_BITS | BETWEEN.take((origins & pose) << POSE_BITS | found & pose)
        counted = np.ascontiguousarray(products) > NOBODY
        for rank in range(1, NEIGHBOURS):  # neighbours come in rising order, and the closest of an owner's counts
            counted[:-rank] &= choice[:-rank] != choice[rank:]
        voters = (origins >> POSE_BITS).astype(np.int64)
        return np.asarray(((voters << CHOICE_BITS | choice) << FRAME_BITS | voted)[counted])


def _ranks(ordered: Integers) -> Integers:
    """The position of each value among its equals."""
    return np.asarray(np.arange(len(ordered)) - np.searchsorted(ordered, ordered))
