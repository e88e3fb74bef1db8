"""The frames of all scans as one stream, and a mask for each, so that a batch spans files."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from itertools import groupby, tee
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from busdata.arrays import Grey, Mask
from busdata.media.formats import open_frames
from busdata.media.pixels import Unreadable
from busdata.predicting.scans import Scan

if TYPE_CHECKING:
    from busdata_trainers.segmenter import Segmenter, Sweep


class Frame(NamedTuple):
    scan: Scan
    file: str
    place: int | None  # in its series or its file; none for a still
    sweep: int  # frames with the same are neighbours
    pixels: Grey


def decode(scans: Iterable[Scan]) -> Iterator[Frame]:
    """A file that fails is noted in its scan's `faults`. A missing or unreadable slice ends a sweep."""
    sweep = 0
    for scan in scans:
        due = None
        for file, index in scan.files.items():
            sweep += index is None or index != due
            try:
                for at, pixels in enumerate(open_frames(scan.input.tree, file, scan.input.axes).frames):
                    still = scan.form == "pictures" or scan.frames == 1
                    yield Frame(scan, file, index if still else at, sweep, pixels)
                due = None if index is None else index + 1
            except (Unreadable, OSError) as error:
                scan.fail(file, error)


def ahead(frames: Iterator[Frame], count: int) -> Generator[Frame, None, None]:
    """Keep `count` frames coming on another thread, which decodes while the model works."""
    with ThreadPoolExecutor(1) as thread:
        coming = deque(thread.submit(lambda: next(frames, None)) for _ in range(count))
        while frame := coming.popleft().result():
            coming.append(thread.submit(lambda: next(frames, None)))
            yield frame


def segment(frames: Iterable[Frame], voters: Sequence["Segmenter"], organ: str | None) -> Iterator[tuple[Frame, Mask]]:
    """A pixel is a lesion's if more than half of the `voters` say so."""
    own, *copies = tee(frames, len(voters) + 1)
    votes = [voter.masks(_sweeps(copy, organ)) for voter, copy in zip(voters, copies, strict=True)]
    for frame, masks in zip(own, zip(*votes, strict=True), strict=True):
        yield frame, (reduce(np.add, masks) > len(masks) // 2).view(np.uint8)


def _sweeps(frames: Iterable[Frame], organ: str | None) -> Iterator["Sweep"]:
    for (scan, _), sweep in groupby(frames, lambda frame: (frame.scan, frame.sweep)):
        yield organ or scan.input.card.organ, (frame.pixels for frame in sweep)
