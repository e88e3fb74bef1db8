"""Approximate nearest neighbours that belong to somebody else.

Vectors are split into cells by k-means, again and again while a cell is large, and each query visits its nearest few
cells. Unlike a general index, this can skip a query's own frame or series, which would fill all its places.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from busdata.arrays import Floats, Integers
from busdata.parallel import each

CELL = 256  # vectors in an average cell: enough for a matrix product to run at full speed
LARGEST_CELL = 2048
MOST_CELLS = 1024  # in one split
PROBES = 3  # with two, the weakest edited copies lose a third of their votes
BLOCK = 2048  # vectors placed or compared at once
NOBODY = -(2**15)  # below any product of two descriptors

# A neighbour is one number, its product above its row, so that a plain sort ranks neighbours.
ROW_BITS = 32
Mapper = Callable[[Callable[[int], Integers], Sequence[int]], Iterable[Integers]]


def nearest(vectors: Integers, owners: Integers, queries: Integers, count: int) -> tuple[Integers, Integers]:
    """For the rows `queries`, the `count` rows of other owners with the largest products, and those products.

    `vectors` are int8, and `queries` ascend. Where there are too few neighbours, the product is NOBODY.
    """
    everyone = np.arange(len(vectors), dtype=np.int32)
    found = _Search(vectors, owners, count).among(everyone, queries, partial(each, title="Searching"))
    halves = found.view("<i4")
    return halves[:, ::2], halves[:, 1::2]


@dataclass(frozen=True)
class _Search:
    vectors: Integers
    owners: Integers
    count: int

    def among(self, members: Integers, queries: Integers, mapper: Mapper = map) -> Integers:
        if len(members) <= LARGEST_CELL or not len(queries):
            return self._compare(members, queries)
        centres = self._centres(members)
        homes, visits = self._place(members, queries, centres, mapper)
        residents, visitors = _by_cell(homes, len(centres)), _by_cell(visits.ravel(), len(centres))

        def visit(cell: int) -> Integers:
            inside = members[residents[cell]]
            if 2 * len(inside) > len(members):  # k-means cannot part equal vectors, and a few stand for them all
                inside = inside[:: math.ceil(len(inside) / LARGEST_CELL)]
            return self.among(inside, queries[visitors[cell] // PROBES])

        best = self._nobody(len(queries))
        for cell, found in enumerate(mapper(visit, range(len(centres)))):
            asked = visitors[cell] // PROBES
            best[asked] = np.sort(np.hstack([best.take(asked, 0), found]))[:, self.count :]
        return best

    def _centres(self, members: Integers) -> Floats:
        cells = len(members) // CELL
        cells = cells if cells <= MOST_CELLS else min(MOST_CELLS, cells // 8)
        sample = self._floats(np.random.default_rng(0).choice(members, 16 * cells, replace=False))
        centres: Floats = sample[:cells].copy()
        for _ in range(3):
            np.add.at(centres, (sample @ centres.T).argmax(1), sample)
            centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-6
        return centres

    def _place(
        self, members: Integers, queries: Integers, centres: Floats, mapper: Mapper
    ) -> tuple[Integers, Integers]:
        """The cell of each member, and the cells that each query visits."""
        rows = members if np.array_equal(members, queries) else np.union1d(members, queries)

        def closest(start: int) -> Integers:
            return _largest(self._floats(rows[start : start + BLOCK]) @ centres.T, PROBES)[0].astype(np.int16)

        cells = np.concatenate(list(mapper(closest, range(0, len(rows), BLOCK))))
        return cells[np.searchsorted(rows, members), 0], cells[np.searchsorted(rows, queries)]

    def _compare(self, members: Integers, queries: Integers) -> Integers:
        found = self._nobody(len(queries))
        if len(members) and len(queries):
            others, owners = self._floats(members).T, self.owners[members]
            for start in range(0, len(queries), BLOCK):
                block = queries[start : start + BLOCK]
                similarity = self._floats(block) @ others
                np.copyto(similarity, NOBODY, where=self.owners[block, None] == owners)
                columns, products = _largest(similarity, self.count)
                found[start : start + BLOCK] = products.astype(np.int64) << ROW_BITS | members[columns]
        return found

    def _floats(self, rows: Integers) -> Floats:
        return self.vectors.take(rows, 0).astype(np.float32)

    def _nobody(self, queries: int) -> Integers:
        return np.full((queries, self.count), NOBODY << ROW_BITS, "<i8")


def _largest(values: Floats, count: int) -> tuple[Integers, Floats]:
    """The columns and values of the largest in each row; a few passes of argmax are far quicker than a partition."""
    flat, starts = values.ravel(), np.arange(0, values.size, values.shape[1])
    columns, largest = np.empty((count, len(values)), np.intp), np.empty((count, len(values)), np.float32)
    for rank in range(count):
        at = starts + values.argmax(1, out=columns[rank])
        largest[rank], flat[at] = flat[at], NOBODY
    return columns.T, largest.T


def _by_cell(cells: Integers, count: int) -> list[Integers]:
    order = np.argsort(cells, kind="stable").astype(np.int32)
    return np.split(order, np.cumsum(np.bincount(cells, minlength=count))[:-1])
