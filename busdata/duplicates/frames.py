"""The distinct frames among the samples, which are what the search compares."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from busdata.arrays import Integers
from busdata.duplicates.fingerprint import Fingerprint
from busdata.graph import components
from busdata.store.cache import Cache, fingerprint_key


@dataclass(frozen=True)
class Frames:
    """A frame is its position in the order of the pixels' hashes, so names and the order of files change nothing."""

    pixel_hashes: Sequence[str]
    phashes: Sequence[str]
    series: Sequence[Sequence[int]]  # the frames of each video or volume, in their order
    cache: Cache

    def __len__(self) -> int:
        return len(self.pixel_hashes)

    def fingerprint(self, frame: int) -> Fingerprint:
        return Fingerprint.unpack(self.cache[fingerprint_key(self.pixel_hashes[frame])])

    def owners(self) -> Integers:
        """Frames with one owner are not compared: those of a series, and of series with an identical frame."""
        edges = [(frames[0], frame) for frames in self.series for frame in frames]
        return components(len(self), *np.array(edges, np.intp).reshape(-1, 2).T)
