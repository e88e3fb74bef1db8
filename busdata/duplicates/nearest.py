"""Approximate nearest neighbours that belong to somebody else.

Vectors are split into cells by k-means, again and again while a cell is large, and each query visits its nearest few
cells. Unlike a general index, this can skip a query's own frame or series, which would fill all its places.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from busdata.arrays import Floats, Integers
from busdata.parallel import each

CELL = 256  # vectors in an average cell: enough for a matrix product to run at full speed
LARGEST_CELL = 2048
MOST_CELLS = 1024  # in one split
PROBES = 3  # with two, the weakest edited copies lose a third of their votes
BLOCK = 2048  # vectors placed or compared at once
NOBODY = -(2**15)  # below any product of two descriptors
ROW_BITS = 32  # a neighbour is one number, its product above its row, so that a plain sort ranks neighbours

Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


class Index:
    """Over int8 `vectors`, whose own rows are the queries."""

    def __init__(self, vectors: Integers) -> None:
        self._root = _Cell(vectors, np.arange(len(vectors), dtype=np.int32), partial(each, title="Indexing"))

    def nearest(self, queries: Integers, owners: Integers, count: int) -> tuple[Integers, Integers]:
        """For each query the `count` rows of other owners with the largest products, and those products.

        Where there are too few neighbours, the product is NOBODY.
        """
        found = self._root.search(queries, owners, count, partial(each, title="Searching")).view("<i4")
        return found[:, ::2], found[:, 1::2]


class _Cell:
    def __init__(self, vectors: Integers, members: Integers, mapper: Mapper = map) -> None:
        self.vectors, self.members = vectors, members
        self.cells: list[_Cell] = []
        self.visits: Integers | None = None  # kept where all queries are members, so that they are placed once
        if len(members) > LARGEST_CELL:
            self.centres = self._centres()
            visits = self._place(members, mapper)
            self.visits = visits if len(members) == len(vectors) else None
            self.cells = list(mapper(self._child, _by_cell(visits[:, 0], len(self.centres))))

    def search(self, queries: Integers, owners: Integers, count: int, mapper: Mapper = map) -> Integers:
        best = np.full((len(queries), count), NOBODY << ROW_BITS, "<i8")
        if not (len(queries) and len(self.members)):
            return best
        if not self.cells:
            return self._compare(queries, owners, best)
        visits = self._place(queries, mapper) if self.visits is None else self.visits[queries]
        visitors = [at // PROBES for at in _by_cell(visits.ravel(), len(self.cells))]
        due = [(cell, asked) for cell, asked in zip(self.cells, visitors, strict=True) if len(asked)]
        answers = mapper(lambda visit: visit[0].search(queries[visit[1]], owners, count), due)
        for (_, asked), found in zip(due, answers, strict=True):
            best[asked] = np.sort(np.hstack([best.take(asked, 0), found]))[:, count:]
        return best

    def _child(self, residents: Integers) -> "_Cell":
        inside = self.members[residents]
        if len(inside) > 0.9 * len(self.members):  # k-means cannot part equal vectors, and a few stand for them all
            inside = inside[:: math.ceil(len(inside) / LARGEST_CELL)]
        return _Cell(self.vectors, inside)

    def _centres(self) -> Floats:
        cells = len(self.members) // CELL
        cells = cells if cells <= MOST_CELLS else min(MOST_CELLS, cells // 8)
        sample = self._floats(np.random.default_rng(0).choice(self.members, 16 * cells, replace=False))
        centres: Floats = sample[:cells].copy()
        for _ in range(3):
            np.add.at(centres, (sample @ centres.T).argmax(1), sample)
            centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-6
        return centres

    def _place(self, rows: Integers, mapper: Mapper) -> Integers:
        """The cells nearest to each row."""

        def closest(start: int) -> Integers:
            return _largest(self._floats(rows[start : start + BLOCK]) @ self.centres.T, PROBES)[0].astype(np.int16)

        return np.concatenate(list(mapper(closest, range(0, len(rows), BLOCK))))

    def _compare(self, queries: Integers, owners: Integers, found: Integers) -> Integers:
        others, their_owners = self._floats(self.members).T, owners[self.members]
        for start in range(0, len(queries), BLOCK):
            block = queries[start : start + BLOCK]
            similarity = self._floats(block) @ others
            np.copyto(similarity, NOBODY, where=owners[block, None] == their_owners)
            columns, products = _largest(similarity, found.shape[1])
            found[start : start + BLOCK] = products.astype(np.int64) << ROW_BITS | self.members[columns]
        return found

    def _floats(self, rows: Integers) -> Floats:
        return self.vectors.take(rows, 0).astype(np.float32)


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
