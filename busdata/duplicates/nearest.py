"""Approximate nearest neighbours that belong to somebody else: the best in the few cells that a query visits.

Unlike a general index, this can skip a query's own frame or series, which would fill all its places. And it can take
up an earlier search, with exactly the result of a new one.
"""

from dataclasses import dataclass

import numpy as np

from busdata.arrays import Floats, Integers
from busdata.duplicates.cells import NOBODY, Cells, largest
from busdata.parallel import each

LARGEST_CELL = 4096  # of a fuller cell, as a crowd of copies makes, so many stand for all; time then stays linear
PRODUCTS = 2**18  # computed at once; about what the processor's cache holds
ROW_BITS = 32  # a neighbour is one number, its product above its row, so that a plain sort ranks neighbours
VACANT = NOBODY << ROW_BITS


@dataclass(frozen=True)
class Search:
    """Queries and their neighbours so far."""

    queries: Integers  # rows
    neighbours: Integers  # of each query, the closest last
    begun: Integers  # a flag on each query whose neighbours are the best of the rows `seen`; the others have none
    seen: Integers  # a flag on each row

    @classmethod
    def new(cls, queries: Integers, count: int, rows: int) -> "Search":
        neighbours = np.full((len(queries), count), VACANT, "<i8")
        return cls(queries, neighbours, np.zeros(len(queries), bool), np.zeros(rows, bool))


class Index:
    """Over int8 `vectors`, whose own rows are the queries."""

    def __init__(self, vectors: Integers, cells: Cells, visits: Integers | None = None) -> None:
        self.vectors, self.cells = vectors, cells
        self._visits = cells.visits(vectors) if visits is None else visits
        # The last row leads, so that argmax settles a tie as the sort does.
        self._members = [rows[::-1][:LARGEST_CELL] for rows in _by_cell(self._visits[:, 0], cells.count)]
        self.listed = np.zeros(len(vectors), bool)  # a flag on the rows that can be found
        self.listed[np.concatenate(self._members)] = True

    def nearest(self, queries: Integers, owners: Integers, count: int) -> Integers:
        """For each query the `count` neighbours of other owners with the largest products."""
        return self.finish(Search.new(queries, count, len(self.vectors)), owners)

    def finish(self, search: Search, owners: Integers) -> Integers:
        """Compare the queries that are begun with the rows that they have not seen, and the others with all."""
        if search.begun.any() and (self.listed & ~search.seen).any():
            unseen = [rows[~search.seen[rows]] for rows in self._members]
            self._visit(search, search.begun, unseen, owners, parted(search.neighbours)[1][:, 0].astype(np.int16))
        self._visit(search, ~search.begun, self._members, owners)
        return search.neighbours

    def _visit(
        self, search: Search, due: Integers, members: list[Integers], owners: Integers, bars: Integers | None = None
    ) -> None:
        """`bars` are the products that a row must reach to be among each query's neighbours, if few will."""
        places, best = np.flatnonzero(due).astype(np.int32), search.neighbours
        queries, bars = search.queries[places], None if bars is None else bars[places]
        probes = list(self._visits.take(queries, 0).T)
        visitors = list(each(lambda probe: _by_cell(probe, len(members)), probes, "Sorting", batch=1))
        del probes

        def compare(cell: int) -> tuple[Integers, Integers]:
            asked = np.concatenate([probe[cell] for probe in visitors], dtype=np.intp)
            if bars is not None:
                products = self._floats(members[cell]) @ self._floats(queries.take(asked)).T
                asked = asked[products.max(0) >= bars.take(asked)]
            return places.take(asked), self._closest(queries.take(asked), members[cell], owners, best.shape[1])

        busy = [cell for cell, rows in enumerate(members) if len(rows) and any(len(probe[cell]) for probe in visitors)]
        for asked, found in each(compare, busy, "Searching"):
            best[asked] = np.sort(np.hstack([best.take(asked, 0), found]))[:, best.shape[1] :]

    def _closest(self, queries: Integers, members: Integers, owners: Integers, count: int) -> Integers:
        others, their_owners, step = self._floats(members).T, owners.take(members), PRODUCTS // len(members)
        found = np.empty((len(queries), count), "<i8")
        for start in range(0, len(queries), step):
            block = queries[start : start + step]
            similarity = self._floats(block) @ others
            np.copyto(similarity, NOBODY, where=owners.take(block)[:, None] == their_owners)
            columns, products = largest(similarity, count)
            found[start : start + step] = products.astype(np.int64) << ROW_BITS | members[columns] * (products > NOBODY)
        return found

    def _floats(self, rows: Integers) -> Floats:
        return self.vectors.take(rows, 0).astype(np.float32)


def parted(neighbours: Integers) -> tuple[Integers, Integers]:
    """Views of their rows and their products. Where there are too few neighbours, the product is NOBODY."""
    halves = neighbours.view("<i4")
    return halves[:, ::2], halves[:, 1::2]


def _by_cell(cells: Integers, count: int) -> list[Integers]:
    cells = np.ascontiguousarray(cells)
    order, ends = np.argsort(cells, kind="stable").astype(np.int32), np.bincount(cells, minlength=count).cumsum()
    return [order[start:end] for start, end in zip([0, *ends[:-1].tolist()], ends.tolist(), strict=True)]
