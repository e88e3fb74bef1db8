"""Propose the pairs of frames that are worth aligning, without comparing all pairs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from busdata.arrays import Integers
from busdata.duplicates.alignment import GIST_SIMILARITY
from busdata.duplicates.descriptors import BETWEEN, LENGTH, posed, searchable, standard_pose
from busdata.duplicates.fingerprint import Fingerprint
from busdata.duplicates.nearest import NOBODY, Index
from busdata.parallel import each

NEIGHBOURS = 4  # that one landmark votes for
FEWEST_VOTES = 3  # from one frame's landmarks, for one other owner in one pose
MOST_PROPOSALS = 4  # by the landmarks of one frame; a larger group is joined through its members
AS_THEY_LIE = (2, 3)  # scales also searched in their own pose: new speckle often changes a patch's standard pose
GIST_NEIGHBOURS = 2
BATCH = 64  # frames indexed at once
ASKED_AT_ONCE = 10_000  # frames; bounds the memory that their votes take


class Candidate(NamedTuple):
    a: int
    b: int  # above a
    pose: int  # of a, in which it resembles b


class Proposer:
    """An index of `count` frames. A frame never proposes those with the same owner, such as its series."""

    def __init__(self, count: int, fingerprint: Callable[[int], Fingerprint]) -> None:
        batches = [range(start, min(start + BATCH, count)) for start in range(0, count, BATCH)]
        entries = each(lambda frames: _entries(frames, fingerprint), batches, "Indexing", batch=1)
        self.gists, vectors, self._frames, self._poses = map(np.concatenate, zip(*entries, strict=True))
        self._by_gist, self._by_landmark = Index(self.gists), Index(vectors)

    def propose(self, asking: Integers, owners: Integers) -> set[Candidate]:
        """Partners for the frames `asking`."""
        rows, products = self._by_gist.nearest(asking, owners, GIST_NEIGHBOURS)
        query, rank = np.nonzero(products >= GIST_SIMILARITY * LENGTH**2)
        proposals = np.c_[asking[query], rows[query, rank], np.zeros_like(query)].tolist()
        for start in range(0, len(asking), ASKED_AT_ONCE):
            proposals += self._elect(asking[start : start + ASKED_AT_ONCE], owners).tolist()
        return {Candidate(a, b, pose) if a < b else Candidate(b, a, int(BETWEEN[0, pose])) for a, b, pose in proposals}

    def _elect(self, asking: Integers, owners: Integers) -> Integers:
        """A landmark has one vote for each owner among its neighbours; the owner's most voted frame is proposed."""
        queries = np.flatnonzero(np.isin(self._frames, asking, kind="table"))
        rows, products = self._by_landmark.nearest(queries, owners.astype(np.int32)[self._frames], NEIGHBOURS)
        voted = self._frames[rows]
        poses = BETWEEN[self._poses[queries, None], self._poses[rows]]
        choice = owners[voted] * len(BETWEEN) + poses
        counts = products > NOBODY
        for rank in range(1, NEIGHBOURS):  # neighbours come in rising order, and the closest of an owner's counts
            counts[:, :-rank] &= choice[:, :-rank] != choice[:, rank:]
        voters = np.broadcast_to(self._frames[queries, None], rows.shape)[counts].astype(np.int64)
        ballots, ballot, votes = np.unique(voters << 32 | choice[counts], return_inverse=True, return_counts=True)
        enough = votes[ballot] >= FEWEST_VOTES
        options, support = np.unique(ballot[enough] << 32 | voted[counts][enough], return_counts=True)
        options = options[np.lexsort((-support, options >> 32))]
        winners = options[_ranks(options >> 32) == 0]
        winners = winners[np.lexsort((-votes[winners >> 32], ballots[winners >> 32] >> 32))]
        won = ballots[winners >> 32]
        proposals = np.column_stack([won >> 32, winners & 0xFFFFFFFF, won % len(BETWEEN)])
        return np.asarray(proposals[_ranks(proposals[:, 0]) < MOST_PROPOSALS])


def _ranks(ordered: Integers) -> Integers:
    """The position of each value among its equals."""
    return np.asarray(np.arange(len(ordered)) - np.searchsorted(ordered, ordered))


def _entries(frames: range, fingerprint: Callable[[int], Fingerprint]) -> tuple[Integers, ...]:
    """The frames' gists; and the vectors of their landmarks, with the frame and the pose of each."""
    prints = [fingerprint(frame) for frame in frames]
    landmarks = np.concatenate([one.landmarks for one in prints])
    frame = np.repeat(np.array(frames, np.int32), [len(one.landmarks) for one in prints])
    standard = standard_pose(landmarks["descriptor"])
    twice = (standard > 0) & np.isin(landmarks["scale"], AS_THEY_LIE)
    rows, own_pose = np.nonzero(np.c_[np.ones_like(twice), twice])
    poses = np.where(own_pose, 0, standard[rows])
    vectors = searchable(posed(landmarks["descriptor"][rows], poses))
    return np.stack([one.gist for one in prints]), vectors, frame[rows], poses
