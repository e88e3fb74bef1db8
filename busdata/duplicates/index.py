"""Find approximate nearest neighbours: the best in the few cells that a query visits.

Unlike a general index, this one can skip a query's own group, such as its series, which would fill all its places.
And it is incremental. Its cells do not depend on the data, so a query's neighbours are the best of its earlier ones
and of the rows that have arrived since. The result is that of a new search, whatever was searched before.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from busdata.arrays import Floats, Integers
from busdata.duplicates.fingerprint import LENGTH, Frames
from busdata.parallel import each
from busdata.store.digests import digest

CENTRES = Path(__file__).with_name(
    "centres.npy"
)  # of landmarks, by k-means over phantoms, whose blobs are much like real ones
COARSE = 512  # centres at most
OFFSET = 60  # the length of a fine offset; from 50 to 90 the same matches are found
CELL = 256  # vectors in an average cell: enough for a matrix product to run at full speed
FINE_CELL = 1024  # the same once offsets divide the coarse cells, which parts more matches
EXHAUSTIVE = 2048  # so few vectors share one cell
PROBES = 4  # cells that a vector visits; with four, fixed cells find what three drawn from the data do
MANY_CELLS = 4096  # from here it visits twice as many: at 100,000 frames, 30% fewer hard copies are missed
LARGEST_CELL = 4096  # of a fuller cell, as many copies of one frame make, so many stand for all; time then stays linear

PLACED_AT_ONCE = 512  # vectors
PRODUCTS = 2**18  # computed at once; about what the processor's cache holds
RESUMED_AT_ONCE = 2**16  # queries

NO_PRODUCT = -(2**15)  # below any product of two descriptors
ROW_BITS = 32  # a neighbour is one number, its product above its row, so that a plain sort ranks neighbours
VACANT = NO_PRODUCT << ROW_BITS


class Cells:
    """Divide the space of about `size` vectors without a look at the data, so that new frames move no old vector.

    A cell is a coarse centre plus a fine offset. Both are whole numbers, whose products are exact: a vector falls in
    the same cells whatever it is placed with. The number of cells is a power of two, so it changes only when the data
    has doubled.
    """

    def __init__(self, size: int, dimensions: int, centres: Integers | None = None) -> None:
        wanted = max(min(size / CELL, COARSE), size / FINE_CELL) if size > EXHAUSTIVE else 1
        self.count: int = 2 ** round(math.log2(wanted))
        self._probes = 2 * PROBES if self.count >= MANY_CELLS else min(PROBES, self.count)
        self.visit = np.dtype((np.min_scalar_type(self.count - 1), (self._probes,)))  # holds one vector's cells
        drawn = np.random.default_rng(0).normal(size=(COARSE + self.count // COARSE, dimensions))
        coarse = directions(drawn[:COARSE], LENGTH) if centres is None else centres.astype(np.float32)
        self._coarse = coarse[: self.count]
        self._fine = directions(drawn[COARSE:], OFFSET)
        self._lengths = np.linalg.norm(self._coarse[:, None] + self._fine, axis=2)
        layout = digest(self._coarse.tobytes(), self._fine.tobytes(), b"%d" % self._probes)
        self.name = f"{self.count}-{layout[:8]}"

    def visits(self, vectors: Integers) -> Integers:
        """Find the cells nearest to each vector. It is stored in the first."""
        visits = np.empty(len(vectors), self.visit)
        for start in range(0, len(vectors), PLACED_AT_ONCE):
            block = slice(start, start + PLACED_AT_ONCE)
            visits[block] = self._nearest(vectors[block].astype(np.float32))
        return visits

    def _nearest(self, vectors: Floats) -> Integers:
        coarse, coarse_products = _largest(vectors @ self._coarse.T, self._probes)
        if self.count <= COARSE:
            return coarse
        fine_products = vectors @ self._fine.T
        closeness = (coarse_products[:, :, None] + fine_products[:, None]) / self._lengths[coarse]
        best, _ = _largest(closeness.reshape(len(vectors), -1), self._probes)
        probe, fine = np.divmod(best, len(self._fine))
        return np.asarray(np.take_along_axis(coarse, probe, 1) * len(self._fine) + fine)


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
    """An index of int8 `vectors`, whose own rows are the queries."""

    def __init__(self, vectors: Integers, cells: Cells, visits: Integers | None = None) -> None:
        self.vectors = vectors
        self.cells = cells
        self._visits = cells.visits(vectors) if visits is None else visits
        # The last row leads, so that argmax settles a tie as the sort does.
        self._members = [rows[::-1][:LARGEST_CELL] for rows in _by_cell(self._visits[:, 0], cells.count)]
        self.listed = np.zeros(len(vectors), bool)  # a flag on the rows that can be found
        self.listed[np.concatenate(self._members)] = True

    def nearest(self, queries: Integers, groups: Integers, count: int) -> Integers:
        """Find each query's `count` neighbours with the largest products, outside its group. Each row has a group."""
        return self.finish(Search.new(queries, count, len(self.vectors)), groups)

    def finish(self, search: Search, groups: Integers) -> Integers:
        """Compare the queries that are begun with the rows that they have not seen, and the others with all."""
        if search.begun.any() and (self.listed & ~search.seen).any():
            unseen = [rows[~search.seen[rows]] for rows in self._members]
            _, products = unpack_neighbours(search.neighbours)
            self._visit(search, search.begun, unseen, groups, products[:, 0].astype(np.int16))
        self._visit(search, ~search.begun, self._members, groups)
        return search.neighbours

    def _visit(
        self, search: Search, due: Integers, members: list[Integers], groups: Integers, floors: Integers | None = None
    ) -> None:
        """Compare the queries flagged `due` with the `members` of the cells that they visit, and keep the best.

        `floors` are the products that a row must reach to be among each query's neighbours, if few will.
        """
        best = search.neighbours
        count = best.shape[1]
        places = np.flatnonzero(due).astype(np.int32)
        queries = search.queries[places]
        if floors is not None:
            floors = floors[places]
        probes = list(self._visits.take(queries, 0).T)
        visitors = list(each(lambda probe: _by_cell(probe, len(members)), probes, "Sorting", batch=1))
        del probes

        def compare(cell: int) -> tuple[Integers, Integers]:
            visiting = np.concatenate([probe[cell] for probe in visitors], dtype=np.intp)
            if floors is not None:
                products = self._floats(members[cell]) @ self._floats(queries.take(visiting)).T
                visiting = visiting[products.max(0) >= floors.take(visiting)]
            return places.take(visiting), self._closest(queries.take(visiting), members[cell], groups, count)

        busy = []
        for cell, rows in enumerate(members):
            if len(rows) and any(len(probe[cell]) for probe in visitors):
                busy.append(cell)
        for visiting, found in each(compare, busy, "Searching"):
            old_and_new = np.hstack([best.take(visiting, 0), found])
            best[visiting] = np.sort(old_and_new)[:, count:]

    def _closest(self, queries: Integers, members: Integers, groups: Integers, count: int) -> Integers:
        """Find each query's best `count` among the `members` of one cell."""
        member_vectors = self._floats(members).T
        member_groups = groups.take(members)
        by_group = np.argsort(member_groups, kind="stable")
        first_own, past_own = (
            np.searchsorted(member_groups[by_group], groups.take(queries), side) for side in ("left", "right")
        )
        step = PRODUCTS // len(members)
        found = np.empty((len(queries), count), "<i8")
        for start in range(0, len(queries), step):
            block = slice(start, start + step)
            similarity = self._floats(queries[block]) @ member_vectors
            query, own = _ranges(first_own[block], past_own[block])
            similarity[query, by_group[own]] = NO_PRODUCT
            columns, products = _largest(similarity, count)
            rows = members[columns] * (products > NO_PRODUCT)  # row 0 in a vacant place
            found[block] = products.astype(np.int64) << ROW_BITS | rows
        return found

    def _floats(self, rows: Integers) -> Floats:
        return self.vectors.take(rows, 0).astype(np.float32)


def incremental_nearest(
    frames: Frames, index: Index, sizes: Integers, is_query: Integers, groups: Integers, count: int, name: str
) -> Integers:
    """Give `Index.nearest` of the rows flagged `is_query`, comparing only what has changed.

    Each frame has `sizes` rows, and one of `groups`. The cache keeps the last search of each `name`.
    """
    key = f"neighbours/{name}/{index.cells.name}/{count}"
    names = _names(frames, groups, sizes)
    search = Search.new(np.flatnonzero(is_query).astype(np.int32), count, len(index.vectors))
    previous = frames.cache.fetch(key)
    if previous:
        if np.array_equal(names, previous[0]) and np.array_equal(is_query, previous[1]):
            return previous[-1]
        _resume(search, index, names, sizes, previous)
    del previous  # as large as the search
    neighbours = index.finish(search, np.repeat(groups.astype(np.int32), sizes))
    frames.cache.stow(key, [names, is_query, sizes, index.listed, neighbours])
    return neighbours


def _names(frames: Frames, groups: Integers, sizes: Integers) -> Integers:
    """Name each frame by its pixels, its group and its size. If any of them changes, it leaves and arrives anew."""
    hashes = np.array(frames.pixel_hashes, "S32")
    _, first_frames, group = np.unique(groups, return_index=True, return_inverse=True)
    return np.strings.add(np.strings.add(hashes, hashes[first_frames[group]]), sizes.astype("S4"))


def _resume(search: Search, index: Index, names: Integers, sizes: Integers, previous: Sequence[Integers]) -> None:
    """Begin the queries with their previous neighbours. One that has lost a neighbour starts again."""
    old_names, was_query, old_sizes, old_listed, old_neighbours = previous
    stayed = np.isin(old_names, names)
    known = np.isin(names, old_names)
    if not np.array_equal(old_names[stayed], names[known]):  # in another order, ties would fall otherwise
        return
    renumbered = np.full(len(old_listed), -1, np.int32)  # the new row of each old one
    renumbered[np.repeat(stayed, old_sizes)] = _rows(known, sizes)
    search.seen[renumbered[old_listed & (renumbered >= 0)]] = True
    place = np.full(len(index.vectors) + 1, -1, np.int32)  # of each row among the queries; the last is for −1
    place[search.queries] = np.arange(len(search.queries), dtype=np.int32)
    new_places = place[renumbered[was_query]]  # of each old query
    renumbered[~np.append(index.listed, False)[renumbered]] = -1  # a row that can no longer be found is lost too

    def carry_over(start: int) -> None:
        neighbours = old_neighbours[start : start + RESUMED_AT_ONCE]
        places = new_places[start : start + RESUMED_AT_ONCE]
        rows, products = unpack_neighbours(neighbours)
        rows[:] = np.where(products > NO_PRODUCT, renumbered.take(rows), 0)
        intact = places >= 0
        for column in rows.T:
            intact &= column >= 0
        search.neighbours[places[intact]] = neighbours[intact]
        search.begun[places[intact]] = True

    list(each(carry_over, range(0, len(new_places), RESUMED_AT_ONCE), "Recalling", batch=1))


def unpack_neighbours(neighbours: Integers) -> tuple[Integers, Integers]:
    """Give views of the neighbours' rows and of their products. A vacant place has NO_PRODUCT."""
    halves = neighbours.view("<i4")
    return halves[:, ::2], halves[:, 1::2]


def directions(vectors: Floats, length: int) -> Floats:
    """Scale each vector to `length`, and round it."""
    return np.asarray(np.rint(vectors * (length / np.linalg.norm(vectors, axis=1, keepdims=True))), np.float32)


def _largest(values: Floats, count: int) -> tuple[Integers, Floats]:
    """Find the columns and values of the largest in each row, overwriting them.

    A few passes of argmax are far quicker than a partition.
    """
    values = np.ascontiguousarray(values)
    flat = values.ravel()
    row_starts = np.arange(0, values.size, values.shape[1])
    columns = np.empty((count, len(values)), np.intp)
    found = np.empty((count, len(values)), np.float32)
    for rank in range(count):
        at = row_starts + values.argmax(1, out=columns[rank])
        found[rank] = flat[at]
        flat[at] = NO_PRODUCT
    return columns.T, found.T


def _ranges(starts: Integers, ends: Integers) -> tuple[Integers, Integers]:
    """List the numbers of several ranges: for each, the position of its range, and the number."""
    lengths = ends - starts
    which = np.repeat(np.arange(len(starts)), lengths)
    return which, np.arange(len(which)) + (ends - lengths.cumsum())[which]


def _by_cell(cells: Integers, count: int) -> list[Integers]:
    """List, for each of `count` cells, the positions in `cells` that name it."""
    cells = np.ascontiguousarray(cells)
    order = np.argsort(cells, kind="stable").astype(np.int32)
    ends = np.bincount(cells, minlength=count).cumsum().tolist()
    return [order[start:end] for start, end in pairwise([0, *ends])]


def _rows(flags: Integers, sizes: Integers) -> Integers:
    """The rows of the flagged frames."""
    return np.flatnonzero(np.repeat(flags, sizes)).astype(np.int32)
