"""Carry out a prediction: decode the scans, segment their frames, and write each mask as it comes.

The frames of all scans are one stream, so that a batch spans files and no volume is held whole.
"""

import shutil
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import reduce
from itertools import groupby, tee
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from busdata.arrays import Grey, Mask
from busdata.media.formats import open_frames
from busdata.media.image import write_picture
from busdata.media.pixels import Unreadable
from busdata.media.volume_write import voxels_of, write_volume
from busdata.predicting.scans import Scan

if TYPE_CHECKING:
    from busdata_trainers.segmenter import Segmenter, Sweep

FRAME_DIGITS = 5  # enough for the most frames that a file may have


class Frame(NamedTuple):
    scan: Scan
    file: str
    place: int | None  # in its series or its file; none for a still
    sweep: int  # frames with the same are neighbours
    pixels: Grey


Segmented = Iterable[tuple[Frame, Mask]]


def decode(scans: Iterable[Scan]) -> Iterator[Frame]:
    """Yield the frames of all scans. A file that fails is noted in its scan's `faults`.

    A missing or unreadable slice ends a sweep.
    """
    sweep = 0
    for scan in scans:
        is_still = scan.form == "pictures" or scan.frames == 1
        next_index = None
        for file, index in scan.files.items():
            if index is None or index != next_index:
                sweep += 1
            try:
                frames = open_frames(scan.input.tree, file, scan.input.axes).frames
                for place, pixels in enumerate(frames):
                    yield Frame(scan, file, index if is_still else place, sweep, pixels)
                next_index = None if index is None else index + 1
            except (Unreadable, OSError) as error:
                scan.fail(file, error)


def prefetch(frames: Iterator[Frame], count: int) -> Generator[Frame, None, None]:
    """Keep `count` frames coming on another thread, which decodes while the model works."""
    with ThreadPoolExecutor(1) as thread:
        coming = deque(thread.submit(lambda: next(frames, None)) for _ in range(count))
        while frame := coming.popleft().result():
            coming.append(thread.submit(lambda: next(frames, None)))
            yield frame


def segment(frames: Iterable[Frame], voters: Sequence["Segmenter"], organ: str | None) -> Iterator[tuple[Frame, Mask]]:
    """Yield each frame with its mask. A pixel is a lesion's if more than half of the `voters` say so."""
    originals, *copies = tee(frames, len(voters) + 1)
    streams = [voter.masks(_sweeps(copy, organ)) for voter, copy in zip(voters, copies, strict=True)]
    for frame, masks in zip(originals, zip(*streams, strict=True), strict=True):
        votes = reduce(np.add, masks)
        lesion = votes > len(masks) // 2
        yield frame, lesion.view(np.uint8)


def _sweeps(frames: Iterable[Frame], organ: str | None) -> Iterator["Sweep"]:
    for (scan, _), sweep in groupby(frames, lambda frame: (frame.scan, frame.sweep)):
        yield organ or scan.input.card.organ, (frame.pixels for frame in sweep)


class MaskRow(NamedTuple):
    """A row of predictions.csv, whose columns have these names."""

    path: str
    frame: int | None
    mask: str
    lesion_pixels: int


@dataclass
class MaskWriter:
    """Writes masks under `root`, and lists what it wrote."""

    root: Path
    rows: list[MaskRow] = field(default_factory=list)
    overlays: list[str] = field(default_factory=list)

    def write(self, segmented: Segmented) -> None:
        """Write every scan's masks. Nothing is left of a video or a volume that fails part of the way."""
        for scan, of_scan in groupby(segmented, lambda pair: pair[0].scan):
            first_row = len(self.rows)
            self._write_scan(scan, of_scan)
            if scan.form != "pictures" and scan.faults:
                del self.rows[first_row:]
                self._remove(scan)
            elif scan.overlay:
                self.overlays.append(scan.overlay_name)

    def _write_scan(self, scan: Scan, segmented: Segmented) -> None:
        given = scan.input
        if scan.form == "volume":
            path = self._new_path(scan.masks[scan.first])
            masks = (mask for _, mask in self._written_frames(segmented))
            write_volume(path, masks, given.tree, scan.first, given.axes)
        elif scan.overlay:
            first_place = scan.files[scan.first] or 0
            axes = given.axes if scan.form == "frames" else None
            slices = ((place - first_place, mask) for place, mask in self._written_frames(segmented))
            scan.overlay.write(self._new_path(scan.overlay_name), slices, axes)
        else:
            for frame, mask in segmented:
                self._write_frame(frame, mask)

    def _written_frames(self, segmented: Segmented) -> Iterator[tuple[int, Mask]]:
        """Write each frame on its way into a volume, and yield its place and its mask."""
        for frame, mask in segmented:
            self._write_frame(frame, mask)
            yield frame.place or 0, mask

    def _write_frame(self, frame: Frame, mask: Mask) -> None:
        """Give a frame its row and, unless it is a volume's, its picture."""
        scan = frame.scan
        name = scan.masks[frame.file]
        if scan.form == "frames":
            name += f"/{frame.place:0{FRAME_DIGITS}}.png"
        if scan.form != "volume":
            write_picture(self._new_path(name), mask)
        self.rows.append(MaskRow(scan.prefix + frame.file, frame.place, name, cv2.countNonZero(mask)))

    def _new_path(self, name: str) -> Path:
        """The path for a new file, with its folder made."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _remove(self, scan: Scan) -> None:
        path = self.root / scan.masks[scan.first]
        if scan.form == "frames":
            shutil.rmtree(path)
        else:
            for file in {path, voxels_of(path)}:
                file.unlink()
        if scan.overlay:
            (self.root / scan.overlay_name).unlink()
