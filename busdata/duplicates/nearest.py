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
BLOCK = 512  # queries compared at once, so that their similarities stay in the processor's cache
NOBODY = -(2**15)  # below any product of two descriptors

Found = tuple[Integers, Integers]  # for each query, the rows of its neighbours and their similarities
Mapper = Callable[[Callable[..., Found], Sequence[int]], Iterable[Found]]


def nearest(vectors: Integers, owners: Integers, queries: Integers, count: int) -> Found:
    """For the rows `queries`, the `count` rows of other owners with the largest products; NOBODY pads the products."""
    everyone = np.arange(len(vectors), dtype=np.int32)
    return _Search(vectors, owners, count).among(everyone, queries, partial(each, title="Searching"))


@dataclass(frozen=True)
class _Search:
    vectors: Integers
    owners: Integers
    count: int

    def among(self, members: Integers, queries: Integers, mapper: Mapper = map) -> Found:
        if len(members) <= LARGEST_CELL:
            return self._compare(members, queries)
        centres = self._centres(members)
        homes, visits = self._place(members, queries, centres, mapper)
        residents, visitors = _by_cell(homes, len(centres)), _by_cell(visits.ravel(), len(centres))

        def visit(cell: int) -> Found:
            inside = members[residents[cell]]
            if 2 * len(inside) > len(members):  # k-means cannot part equal vectors, and a few stand for them all
                inside = inside[:: math.ceil(len(inside) / LARGEST_CELL)]
            return self.among(inside, queries[visitors[cell] // PROBES])

        rows, products = self._nobody(len(queries))
        for cell, (new_rows, new_products) in enumerate(mapper(visit, range(len(centres)))):
            asked = visitors[cell] // PROBES
            merged = np.hstack([products[asked], new_products])
            best = np.arange(len(asked))[:, None], np.argsort(~merged, axis=1, kind="stable")[:, : self.count]
            rows[asked], products[asked] = np.hstack([rows[asked], new_rows])[best], merged[best]
        return rows, products

    def _centres(self, members: Integers) -> Floats:
        cells = len(members) // CELL
        cells = cells if cells <= MOST_CELLS else min(MOST_CELLS, cells // 8)
        chosen = np.random.default_rng(0).choice(members, 16 * cells, replace=False)
        sample = self.vectors[chosen].astype(np.float32)
        centres: Floats = sample[:cells].copy()
        for _ in range(3):
            np.add.at(centres, (sample @ centres.T).argmax(1), sample)
            centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-6
        return centres

    def _place(self, members: Integers, queries: Integers, centres: Floats, mapper: Mapper) -> Found:
        """The cell of each member, and the cells that each query visits."""
        rows, where = np.unique(np.concatenate([members, queries]), return_inverse=True)

        def closest(start: int) -> Found:
            return _largest(self.vectors[rows[start : start + BLOCK]].astype(np.float32) @ centres.T, PROBES)

        cells = np.concatenate([found.astype(np.int16) for found, _ in mapper(closest, range(0, len(rows), BLOCK))])
        return cells[where[: len(members)], 0], cells[where[len(members) :]]

    def _compare(self, members: Integers, queries: Integers) -> Found:
        rows, products = self._nobody(len(queries))
        others, owners = self.vectors[members].astype(np.float32).T, self.owners[members]
        for start in range(0, len(queries) if len(members) else 0, BLOCK):
            block = np.s_[start : start + BLOCK]
            similarity = self.vectors[queries[block]].astype(np.float32) @ others
            np.putmask(similarity, self.owners[queries[block], None] == owners, NOBODY)
            columns, products[block] = _largest(similarity, self.count)
            rows[block] = members[columns]
        return rows, products

    def _nobody(self, queries: int) -> Found:
        return np.zeros((queries, self.count), np.int32), np.full((queries, self.count), NOBODY, np.int16)


def _largest(values: Floats, count: int) -> Found:
    """The columns and values of the largest in each row; a few passes of argmax beat a partition tenfold."""
    rows = np.arange(len(values))
    columns, largest = np.empty((count, len(rows)), np.intp), np.empty((count, len(rows)), np.float32)
    for rank in range(count):
        at = rows, values.argmax(1, out=columns[rank])
        largest[rank], values[at] = values[at], NOBODY
    return columns.T, largest.T


def _by_cell(cells: Integers, count: int) -> list[Integers]:
    order = np.argsort(cells, kind="stable").astype(np.int32)
    return np.split(order, np.cumsum(np.bincount(cells, minlength=count))[:-1])
