"""What the indexes hold of each frame. It is cached, being a fifth the size of the fingerprint and already placed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from busdata.arrays import Floats, Integers
from busdata.duplicates.cells import Cells
from busdata.duplicates.descriptors import TERMS, posed, searchable, standard_pose
from busdata.duplicates.fingerprint import BLOBS, GIST, SCALES, SQUASHED_SCALES, Fingerprint
from busdata.duplicates.frames import Frames
from busdata.parallel import each

CENTRES = Path(__file__).with_name("centres.npy")  # by k-means over phantoms, whose landmarks lie as real scans' do
AS_THEY_LIE = (2, 3)  # scales also searched in their own pose: new speckle often changes a patch's standard pose
USUAL_VECTORS = 160  # of a frame
MOST_VECTORS = BLOBS * (len(SCALES) + len(SQUASHED_SCALES) + len(AS_THEY_LIE))
STEP = 2  # pixels of texture, so that a byte holds a coordinate
BATCH = 64  # frames indexed at once


@dataclass(frozen=True)
class Entries:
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
        row = _row(cells)
        batches = [range(start, min(start + BATCH, len(frames))) for start in range(0, len(frames), BATCH)]
        gists, sizes, columns = bytearray(), [], {name: bytearray() for name in row.names or ()}
        for entries in each(lambda batch: _cached(frames, batch, cells), batches, "Indexing", batch=1):
            gists += b"".join(entry[: GIST**2] for entry in entries)
            sizes += [(len(entry) - GIST**2) // row.itemsize for entry in entries]
            rows = np.frombuffer(b"".join(entry[GIST**2 :] for entry in entries), row)
            for name, column in columns.items():
                column += rows[name].tobytes()  # grows in place, where joining parts would take twice the memory
        arrays = (np.frombuffer(column, row[name]) for name, column in columns.items())
        return cls(cells, np.frombuffer(gists, np.int8).reshape(-1, GIST**2), np.array(sizes), *arrays)

    def rows(self, frames: Integers) -> Integers:
        """Of each frame's vectors, filled up to one length with its last."""
        return np.asarray(
            self._starts[frames, None] + np.minimum(np.arange(MOST_VECTORS), self.sizes[frames, None] - 1)
        )

    def places(self, rows: Integers) -> Floats:
        """In pixels of texture."""
        return np.asarray(self.points.take(rows, 0) * np.float32(STEP))

    @cached_property
    def _starts(self) -> Integers:
        return np.asarray(self.sizes.cumsum() - self.sizes)


def searched(landmarks: Integers) -> tuple[Integers, Integers, Integers]:
    """The vectors that stand for the landmarks, with the pose and the landmark of each."""
    standard = standard_pose(landmarks["descriptor"])
    twice = (standard > 0) & np.isin(landmarks["scale"], AS_THEY_LIE)
    rows, own_pose = np.nonzero(np.c_[np.ones_like(twice), twice])
    poses = np.where(own_pose, 0, standard[rows])
    return searchable(posed(landmarks["descriptor"][rows], poses)), poses, rows


def _row(cells: Cells) -> np.dtype[np.void]:
    return np.dtype([("vector", "i1", len(TERMS)), ("pose", "u1"), ("point", "u1", 2), ("visits", cells.visit)])


def _cached(frames: Frames, batch: range, cells: Cells) -> list[bytes]:
    keys = {frame: f"entry/{cells.name}/{frames.pixel_hashes[frame]}" for frame in batch}
    entries = frames.cache.gather(keys.values())
    if new := [frame for frame in batch if keys[frame] not in entries]:
        for frame, entry in zip(new, _packed([frames.fingerprint(frame) for frame in new], cells), strict=True):
            entries[keys[frame]] = frames.cache[keys[frame]] = entry
    return [entries[key] for key in keys.values()]


def _packed(prints: Sequence[Fingerprint], cells: Cells) -> list[bytes]:
    """Each frame's gist, and then its rows."""
    landmarks = np.concatenate([one.landmarks for one in prints])
    vectors, poses, landmark = searched(landmarks)
    rows = np.empty(len(vectors), _row(cells))
    rows["vector"], rows["pose"], rows["visits"] = vectors, poses, cells.visits(vectors)
    rows["point"] = np.rint(landmarks["point"][landmark] / STEP)
    ends = np.searchsorted(landmark, np.cumsum([len(one.landmarks) for one in prints]))
    return [one.gist.tobytes() + own.tobytes() for one, own in zip(prints, np.split(rows, ends[:-1]), strict=True)]
