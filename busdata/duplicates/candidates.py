"""Propose the pairs of frames that are worth aligning, without comparing all pairs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from busdata.arrays import Integers
from busdata.duplicates.alignment import GIST_SIMILARITY
from busdata.duplicates.descriptors import BETWEEN, LENGTH, posed, searchable, standard_pose
from busdata.duplicates.nearest import NOBODY, nearest
from busdata.parallel import each

NEIGHBOURS = 4  # votes cast by one landmark
FEWEST_VOTES = 3  # from one frame, for one other frame in one pose
MOST_PROPOSALS = 4  # by the landmarks of one frame; a larger group is joined through its members
AS_THEY_LIE = (2, 3)  # scales also searched in their own pose: new speckle often changes a patch's standard pose
GIST_NEIGHBOURS = 2
BATCH = 64  # frames indexed at once
TALLY = 2**20  # landmarks whose votes are counted at once, to bound the memory


class Candidate(NamedTuple):
    a: int
    b: int  # above a
    pose: int  # of a, in which it resembles b


def propose(landmarks: Sequence[Integers], gists: Integers, owners: Integers, asking: Integers) -> set[Candidate]:
    """Partners for the frames flagged in `asking`, among the frames of other `owners`."""
    proposals = [*_by_landmarks(landmarks, owners, asking), *_by_gist(gists, owners, asking)]
    return {Candidate(a, b, pose) if a < b else Candidate(b, a, int(BETWEEN[0, pose])) for a, b, pose in proposals}


def _by_gist(gists: Integers, owners: Integers, asking: Integers) -> list[list[int]]:
    frames = np.flatnonzero(asking)
    rows, products = nearest(gists, owners, frames, GIST_NEIGHBOURS)
    query, rank = np.nonzero(products >= GIST_SIMILARITY * LENGTH**2)
    return list(np.c_[frames[query], rows[query, rank], np.zeros_like(query)].tolist())


def _by_landmarks(landmarks: Sequence[Integers], owners: Integers, asking: Integers) -> list[list[int]]:
    starts = range(0, len(landmarks), BATCH)
    batches = list(each(lambda start: _entries(landmarks[start : start + BATCH], start), starts, "Indexing", batch=1))
    vectors, frames, poses = (np.concatenate(column) for column in zip(*batches, strict=True))
    del batches
    queries = np.flatnonzero(asking[frames]).astype(np.int32)
    rows, products = nearest(vectors, owners.astype(np.int32)[frames], queries, NEIGHBOURS)
    proposals = []
    cuts = np.searchsorted(frames[queries], frames[queries[TALLY::TALLY]])
    for block in np.split(np.arange(len(queries), dtype=np.int32), cuts):
        query, rank = np.nonzero(products[block] > NOBODY)
        voter, voted = queries[block[query]], rows[block[query], rank]
        proposals += _elect(frames[voter], frames[voted], BETWEEN[poses[voter], poses[voted]], len(landmarks))
    return proposals


def _entries(landmarks: Sequence[Integers], first: int) -> tuple[Integers, Integers, Integers]:
    """The vectors to search, in the order of their frames, with the frame and the pose of each."""
    together = np.concatenate(landmarks)
    frames = np.repeat(np.arange(first, first + len(landmarks), dtype=np.int32), [len(rows) for rows in landmarks])
    standard = standard_pose(together["descriptor"])
    rows, own_pose = np.nonzero(
        np.c_[np.ones(len(frames), bool), (standard > 0) & np.isin(together["scale"], AS_THEY_LIE)]
    )
    poses = np.where(own_pose, 0, standard[rows])
    return searchable(posed(together["descriptor"][rows], poses)), frames[rows], poses


def _elect(voters: Integers, voted: Integers, poses: Integers, frames: int) -> list[list[int]]:
    shape = frames, frames, len(BETWEEN)
    ballots, votes = np.unique(np.ravel_multi_index((voters, voted, poses), shape), return_counts=True)
    enough = votes >= FEWEST_VOTES
    proposals = np.column_stack(np.unravel_index(ballots[enough], shape))
    proposals = proposals[np.lexsort((-votes[enough], proposals[:, 0]))]
    rank = np.arange(len(proposals)) - np.searchsorted(proposals[:, 0], proposals[:, 0])
    return list(proposals[rank < MOST_PROPOSALS].tolist())
