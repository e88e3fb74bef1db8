"""Write the masks of frames, as `open_frames` gives those, so that they lie on the files from which they came."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from busdata.arrays import Floats, Mask
from busdata.kinds import Files, kind_of
from busdata.media.marks import SLACK
from busdata.media.mask_volumes import write_like, write_placed
from busdata.media.masks import grid_of
from busdata.media.stack import AS_STORED, Order, Shape, parse_axes
from busdata.media.volumes import open_volume


def write_picture(path: Path, mask: Mask) -> None:
    """A PNG of 0 and 255."""
    with path.open("xb") as file:
        file.write(cv2.imencode(".png", mask * np.uint8(255))[1].tobytes())


def write_volume(path: Path, masks: Iterable[Mask], files: Files, name: str, axes: str | None) -> None:
    """The twin of the volume `name`, of 0 and 1."""
    write_like(path, _as_stored(masks, open_volume(files, name).shape, parse_axes(axes)), files, name)


@dataclass(frozen=True)
class Overlay:
    """The even grid of frames whose own format holds no mask: DICOM slices, or a DICOM or TIFF file of several."""

    shape: Shape
    steps: Floats  # as those of a Pose
    origin: Floats

    @classmethod
    def of_file(cls, files: Files, name: str) -> "Overlay | None":
        """None if the frames' positions fit no even grid. Frames without positions have their spacing, or else 1."""
        grid, sources = grid_of(files, [name])
        if grid.pose:
            return cls._through(grid.shape, grid.pose.steps, grid.pose.corners, range(grid.shape[0]))
        lengths = [1.0] * 3
        if sources:
            from busdata.media.dicom import open_dicom

            lengths = [length or 1.0 for length in open_dicom(files, name, sources[0]).spacing]
        return cls(grid.shape, np.diag(lengths[::-1])[::-1], np.zeros(3))

    @classmethod
    def of_slices(cls, files: Files, slices: Mapping[str, int]) -> "Overlay | None":
        """`slices` have rising indices, which may have gaps. None unless their positions fit an even grid."""
        if len(slices) < 2 or any(kind_of(files, name) != "dicom" for name in slices):
            return None
        grid = grid_of(files, list(slices))[0]
        return cls._through(grid.shape, grid.pose.steps, grid.pose.corners, slices.values()) if grid.pose else None

    @classmethod
    def _through(cls, shape: Shape, steps: Floats, corners: Floats, indices: Iterable[int]) -> "Overlay | None":
        places = np.array(list(indices))
        places -= places[0]
        steps = np.vstack([(corners[-1] - corners[0]) / places[-1], steps[1:]])
        astray = corners - corners[0] - places[:, None] * steps[0]
        if not np.linalg.det(steps) or np.abs(astray @ np.linalg.inv(steps)).max() > SLACK:
            return None
        return cls((int(places[-1]) + 1, shape[1], shape[2]), steps, corners[0])

    def write(self, path: Path, masks: Iterable[tuple[int, Mask]], axes: str | None = None) -> None:
        """As NRRD. `masks` come with their rising places, and the frames that have none are empty."""
        order = parse_axes(axes)
        frames = _filled(masks, (self.shape[order[0]], self.shape[order[1]], self.shape[order[2]]))
        write_placed(path, _as_stored(frames, self.shape, order), self.shape, self.steps, self.origin)


def _filled(masks: Iterable[tuple[int, Mask]], shape: Shape) -> Iterator[Mask]:
    empty, given = np.zeros(shape[1:], np.uint8), 0
    for place, mask in masks:
        yield from [*[empty] * (place - given), mask]
        given = place + 1
    yield from [empty] * (shape[0] - given)


def _as_stored(masks: Iterable[Mask], shape: Shape, order: Order) -> Iterator[Mask]:
    """Undo `Stack.clip`. Masks that cut across the stored frames are all held, at a bit for each voxel."""
    order = order if shape[0] > 1 else AS_STORED
    turned = (mask.T if order[1] > order[2] else mask for mask in masks)
    if order[0] == 0:
        yield from turned
        return
    width = shape[3 - order[0]]
    bits = np.zeros((shape[0], shape[order[0]], -(-width // 8)), np.uint8)
    for index, mask in enumerate(turned):
        bits[:, index] = np.packbits(mask, axis=1)
    for packed in bits:
        frame = np.unpackbits(packed, axis=1, count=width)
        yield frame if order[0] == 1 else frame.T
