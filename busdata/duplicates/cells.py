"""Cells that divide the space of vectors without a look at the data, so that new frames move no old vector.

A cell is a coarse centre plus a fine offset. Both are whole numbers, whose products are exact: a vector falls in the
same cells whatever it is placed with.
"""

import math

import numpy as np

from busdata.arrays import Floats, Integers
from busdata.duplicates.descriptors import LENGTH
from busdata.store.digests import digest

COARSE = 512  # centres at most
OFFSET = 60  # the length of a fine offset; from 50 to 90 the same twins are found
CELL = 256  # vectors in an average cell: enough for a matrix product to run at full speed
FINE_CELL = 1024  # the same once offsets divide the coarse cells, which parts more twins
EXHAUSTIVE = 2048  # so few vectors share one cell
PROBES = 4  # cells that a vector visits; with four, fixed cells find what three drawn from the data do
MANY_CELLS = 4096  # from here it visits twice as many: at 100,000 frames, 30% fewer hard copies are missed
BLOCK = 512  # vectors placed at once
NOBODY = -(2**15)  # below any product of two descriptors


class Cells:
    """For about `size` vectors. Their number is a power of two, so it changes only when the data has doubled."""

    def __init__(self, size: int, dimensions: int, centres: Integers | None = None) -> None:
        wanted = max(min(size / CELL, COARSE), size / FINE_CELL) if size > EXHAUSTIVE else 1
        self.count: int = 2 ** round(math.log2(wanted))
        self._probes = 2 * PROBES if self.count >= MANY_CELLS else min(PROBES, self.count)
        self.visit = np.dtype((np.min_scalar_type(self.count - 1), (self._probes,)))
        drawn = np.random.default_rng(0).normal(size=(COARSE + self.count // COARSE, dimensions))
        coarse = directions(drawn[:COARSE], LENGTH) if centres is None else centres.astype(np.float32)
        self._coarse, self._fine = coarse[: self.count], directions(drawn[COARSE:], OFFSET)
        self._lengths = np.linalg.norm(self._coarse[:, None] + self._fine, axis=2)
        self.name = f"{self.count}-{digest(self._coarse.tobytes(), self._fine.tobytes(), b'%d' % self._probes)[:8]}"

    def visits(self, vectors: Integers) -> Integers:
        """The cells nearest to each vector. It lives in the first."""
        visits = np.empty(len(vectors), self.visit)
        for start in range(0, len(vectors), BLOCK):
            visits[start : start + BLOCK] = self._nearest(vectors[start : start + BLOCK].astype(np.float32))
        return visits

    def _nearest(self, vectors: Floats) -> Integers:
        coarse, products = largest(vectors @ self._coarse.T, self._probes)
        if self.count <= COARSE:
            return coarse
        closeness = (products[:, :, None] + (vectors @ self._fine.T)[:, None]) / self._lengths[coarse]
        probe, fine = np.divmod(largest(closeness.reshape(len(vectors), -1), self._probes)[0], len(self._fine))
        return np.asarray(np.take_along_axis(coarse, probe, 1) * len(self._fine) + fine)


def directions(vectors: Floats, length: int) -> Floats:
    """Scaled to `length`, and rounded."""
    return np.asarray(np.rint(vectors * (length / np.linalg.norm(vectors, axis=1, keepdims=True))), np.float32)


def largest(values: Floats, count: int) -> tuple[Integers, Floats]:
    """The columns and values of the largest in each row; a few passes of argmax are far quicker than a partition."""
    values = np.ascontiguousarray(values)
    flat, starts = values.ravel(), np.arange(0, values.size, values.shape[1])
    columns, found = np.empty((count, len(values)), np.intp), np.empty((count, len(values)), np.float32)
    for rank in range(count):
        at = starts + values.argmax(1, out=columns[rank])
        found[rank], flat[at] = flat[at], NOBODY
    return columns.T, found.T
