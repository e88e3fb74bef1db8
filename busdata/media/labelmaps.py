"""Masks stored frame by frame: twin volumes, and 3D Slicer's segmentations."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from busdata.arrays import Mask
from busdata.media.marks import Grid, Marks, lay
from busdata.media.pixels import Misfit, Pixels, Unreadable, decoding, to_labelled_mask
from busdata.media.segments import Segment, choose, is_name, label_values, require_one_label
from busdata.media.stack import Stack

if TYPE_CHECKING:
    from busdata.media.nrrd import Nrrd


def twin_marks(stack: Stack, image: Grid, segment: str | None) -> Marks:
    values = label_values(segment)
    others: set[int] = set()
    unnamed: set[int] = set()

    def masks() -> Iterator[tuple[int, Mask]]:
        for index, frame in _marked(stack):
            if values:
                others.add(int(frame.max()))
            elif is_name(segment) and frame.ndim == 2:
                unnamed.update(np.unique(frame[frame > 0]).tolist())
            yield index, to_labelled_mask(frame, values)

    with decoding():
        marks = Marks.gather(masks())
    require_one_label(unnamed, segment)
    if others and not marks.box.size:
        raise Unreadable(f"it has no label {segment}, but has {max(others)}. Name the lesion's with --segment")
    return lay(marks, Grid(stack.shape, stack.pose), image)


def slicer_marks(nrrd: Nrrd, image: Grid, segment: str | None) -> Marks:
    chosen = choose(nrrd.segments, segment)
    with decoding():
        marks = Marks.gather((index, _union(frame, chosen)) for index, frame in _marked(nrrd.stack))
    grid = Grid(nrrd.stack.shape, nrrd.stack.pose)
    if not marks.box.size and grid.shape == (1, 1, 1):  # how Slicer saves segments in which nothing is drawn
        return marks
    if image.pose or grid.shape == image.shape or not nrrd.offset or not (nrrd.drawn_on or any(nrrd.offset)):
        return lay(marks, grid, image, cropped=True)
    marks = Marks(marks.box, marks.corner + nrrd.offset)
    if nrrd.drawn_on not in (None, image.shape):
        raise Misfit(f"it was drawn on a volume of {Grid(nrrd.drawn_on)}, but its image is {image}")
    if not marks.within(image.shape):
        raise Misfit(f"it is {Grid(grid.shape)} from voxel {nrrd.offset[::-1]}, but its image is only {image}")
    return marks


def _marked(stack: Stack) -> Iterator[tuple[int, Pixels]]:
    """Fractions, as interpolation and a network leave them, count from a half."""
    for index, frame in enumerate(stack.read()):
        if frame.dtype.kind == "f":
            if np.fmax.reduce(frame, None) >= 0.5:
                yield index, (np.nan_to_num(frame).clip(0, 65535) + 0.5).astype(np.int32)
        elif frame.max() > 0:
            yield index, frame


def _union(frame: Pixels, segments: Sequence[Segment]) -> Mask:
    layers = np.atleast_3d(frame)
    masks = (layers[..., one.layer] == one.value if one.value else layers[..., one.layer] > 0 for one in segments)
    return reduce(np.logical_or, masks).view(np.uint8)
