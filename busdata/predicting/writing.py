"""Masks into the folder of predictions, each as it comes."""

import shutil
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import cv2

from busdata.arrays import Mask
from busdata.media.image import write_picture
from busdata.media.volume_write import voxels_of, write_volume
from busdata.predicting.frames import Frame
from busdata.predicting.scans import Scan

FRAME_DIGITS = 5  # enough for the most frames that a file may have

Masked = Iterable[tuple[Frame, Mask]]


class MaskRow(NamedTuple):
    """The fields' names are the columns of predictions.csv."""

    path: str
    frame: int | None
    mask: str
    lesion_pixels: int


@dataclass
class Folder:
    root: Path
    rows: list[MaskRow] = field(default_factory=list)
    overlays: list[str] = field(default_factory=list)

    def write(self, masked: Masked) -> None:
        """Nothing is left of a video or a volume that fails part of the way."""
        for scan, own in groupby(masked, lambda pair: pair[0].scan):
            before = len(self.rows)
            self._write_scan(scan, own)
            if scan.form != "pictures" and scan.faults:
                del self.rows[before:]
                self._remove(scan)
            elif scan.overlay:
                self.overlays.append(scan.overlay_name)

    def _write_scan(self, scan: Scan, masked: Masked) -> None:
        masks, given = self._noted(masked), scan.input
        if scan.form == "volume":
            path = self._place(scan.masks[scan.first])
            write_volume(path, (mask for _, mask in masks), given.tree, scan.first, given.axes)
        elif scan.overlay:
            start, axes = scan.files[scan.first] or 0, given.axes if scan.form == "frames" else None
            scan.overlay.write(self._place(scan.overlay_name), ((at - start, mask) for at, mask in masks), axes)
        else:
            deque(masks, 0)

    def _noted(self, masked: Masked) -> Iterator[tuple[int, Mask]]:
        """Each mask with its place, once it has its row and, unless it is a volume's, its picture."""
        for frame, mask in masked:
            scan = frame.scan
            name = scan.masks[frame.file] + (f"/{frame.place:0{FRAME_DIGITS}}.png" if scan.form == "frames" else "")
            if scan.form != "volume":
                write_picture(self._place(name), mask)
            self.rows.append(MaskRow(scan.prefix + frame.file, frame.place, name, cv2.countNonZero(mask)))
            yield frame.place or 0, mask

    def _place(self, name: str) -> Path:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        return self.root / name

    def _remove(self, scan: Scan) -> None:
        path = self.root / scan.masks[scan.first]
        if scan.form == "frames":
            shutil.rmtree(path)
        else:
            for file in {path, voxels_of(path)}:
                file.unlink()
        if scan.overlay:
            (self.root / scan.overlay_name).unlink()
