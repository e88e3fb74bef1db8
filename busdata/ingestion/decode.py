"""Decode samples again, for an export or a model, provided that their pixels are those that the audit saw."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

import numpy as np

from busdata.arrays import Grey
from busdata.errors import BusdataError
from busdata.ingestion.samples import Reading
from busdata.media.formats import open_frames
from busdata.media.pixels import Unreadable
from busdata.store.digests import frame_digest

SampleRow = Any  # a named tuple of a table's columns, as `itertuples` gives it


def audited_frames(readings: Mapping[str, Reading], frames: Iterable[SampleRow]) -> Iterator[Grey]:
    """Yield each row's frame. Those of one file must be together and in its order. `readings` are by dataset."""
    for (dataset, path), own in groupby(frames, lambda frame: (frame.dataset, frame.path)):
        try:
            yield from _of_file(readings[dataset], path, own)
        except (Unreadable, OSError) as error:
            raise BusdataError(
                f"{dataset}/{path} can no longer be read: {error}. Restore it, then run the command again."
            ) from error


def _of_file(reading: Reading, path: str, frames: Iterable[SampleRow]) -> Iterator[Grey]:
    decoded = enumerate(open_frames(reading.tree, path, reading.dataset.axes).frames)
    for frame in frames:
        is_whole_file = frame.sample_id == f"{frame.dataset}/{path}"
        wanted = 0 if is_whole_file else frame.frame_index
        grey = next((np.ascontiguousarray(grey) for index, grey in decoded if index == wanted), None)
        if grey is None or frame_digest(grey) != frame.pixel_hash:
            raise Unreadable("it changed after the audit")
        yield grey
