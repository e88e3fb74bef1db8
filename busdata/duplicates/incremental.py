"""Keep a search's neighbours in the cache, so that the next one compares only what has changed.

Cells do not move, so a query's neighbours are the best of its earlier ones and of the rows that have arrived. One that
has lost a neighbour starts again. The result is that of a new search, whatever was searched before.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from busdata.arrays import Integers
from busdata.duplicates.cells import NOBODY
from busdata.duplicates.frames import Frames
from busdata.duplicates.nearest import Index, Search, parted
from busdata.parallel import each

BLOCK = 2**16  # queries carried over at once


class Question(NamedTuple):
    """For each frame."""

    names: Integers  # bytes: its pixels' hash and its owner's, so a frame that changes owner leaves and arrives anew
    asking: Integers  # a flag

    @classmethod
    def of(cls, frames: Frames, asking: Integers, owners: Integers) -> "Question":
        hashes = np.array(frames.pixel_hashes, "S32")
        _, first, owner = np.unique(owners, return_index=True, return_inverse=True)
        return cls(np.strings.add(hashes, hashes[first[owner]]), np.isin(np.arange(len(frames)), asking))


def remembered_nearest(
    frames: Frames, index: Index, sizes: Integers, asking: Integers, owners: Integers, count: int, name: str
) -> tuple[Integers, Integers]:
    """The rows of the frames `asking`, and their `Index.nearest`. Each frame has `sizes` rows, and one of `owners`."""
    key, question = f"neighbours/{name}/{index.cells.name}/{count}", Question.of(frames, asking, owners)
    search = Search.new(_rows(question.asking, sizes), count, len(index.vectors))
    if earlier := frames.cache.fetch(key):
        if all(map(np.array_equal, question, earlier)):
            return search.queries, earlier[-1]
        _take_up(search, index, question, sizes, earlier)
    del earlier  # as large as the search
    neighbours = index.finish(search, np.repeat(owners.astype(np.int32), sizes))
    frames.cache.stow(key, [*question, sizes, index.listed, neighbours])
    return search.queries, neighbours


def _take_up(search: Search, index: Index, question: Question, sizes: Integers, earlier: Sequence[Integers]) -> None:
    """Begin the queries whose earlier neighbours can all still be found."""
    names, asked, earlier_sizes, listed, neighbours = earlier
    stayed, known = np.isin(names, question.names), np.isin(question.names, names)
    if not np.array_equal(names[stayed], question.names[known]):  # in another order, ties would fall otherwise
        return
    renumbered = np.full(len(listed), -1, np.int32)
    renumbered[np.repeat(stayed, earlier_sizes)] = _rows(known, sizes)
    search.seen[renumbered[listed & (renumbered >= 0)]] = True
    place = np.full(len(index.vectors) + 1, -1, np.int32)  # of each row among the queries; the last is for −1
    place[search.queries] = np.arange(len(search.queries), dtype=np.int32)
    places = place[renumbered[np.repeat(asked, earlier_sizes)]]
    renumbered[~np.append(index.listed, False)[renumbered]] = -1

    def carry(start: int) -> None:
        block, to = neighbours[start : start + BLOCK], places[start : start + BLOCK]
        rows, products = parted(block)
        rows[:] = np.where(products > NOBODY, renumbered.take(rows), 0)
        whole = np.logical_and.reduce([to >= 0, *(rank >= 0 for rank in rows.T)])
        search.neighbours[to[whole]], search.begun[to[whole]] = block[whole], True

    list(each(carry, range(0, len(places), BLOCK), "Recalling", batch=1))


def _rows(flags: Integers, sizes: Integers) -> Integers:
    """Of the flagged frames."""
    return np.flatnonzero(np.repeat(flags, sizes)).astype(np.int32)
