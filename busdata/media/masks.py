"""A mask of several frames, or with a geometry, in the frames of its image."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from busdata.arrays import Mask
from busdata.kinds import Files, kind_of, suffix
from busdata.media import pictures
from busdata.media.labelmaps import slicer_marks, twin_marks
from busdata.media.marks import Grid, Marks
from busdata.media.pixels import Misfit, Unreadable, decoding
from busdata.media.stack import AS_STORED, Order, Stack
from busdata.media.volumes import NRRD, open_volume


def fitted_masks(
    files: Files, mask: str | Stack, images: Sequence[str], order: Order, segment: str | None
) -> Iterator[Mask]:
    """`mask` is a file's name, or its pages."""
    try:
        grid, sources = grid_of(files, images)
    except Misfit:
        raise
    except Unreadable as error:
        raise Unreadable(f"its image cannot be read: {error}") from error
    try:
        marks = _marks(files, mask, grid, sources, segment)
    except Misfit as error:
        if before := _before_gap(grid, images):
            raise Misfit(f"a slice of the image is missing after {before} and must be added: {error}") from error
        raise
    if len(images) > 1 or grid.shape[0] == 1 or kind_of(files, images[0]) == "video":
        order = AS_STORED
    return marks.transposed(order).frames((grid.shape[order[0]], grid.shape[order[1]], grid.shape[order[2]]))


def _before_gap(grid: Grid, images: Sequence[str]) -> str | None:
    """The first slice after which the step is nearer to two steps than to one."""
    if grid.pose is None or len(grid.pose.corners) != len(images) or len(images) < 3:
        return None
    steps = np.linalg.norm(np.diff(grid.pose.corners, axis=0), axis=1)
    return next((images[int(at)] for at in np.flatnonzero(steps > 1.5 * steps.min())), None)


def _marks(files: Files, name: str | Stack, image: Grid, sources: Sequence[Any], segment: str | None) -> Marks:
    if isinstance(name, Stack):
        return twin_marks(name, image, segment)
    if suffix(name).endswith(NRRD):
        from busdata.media.nrrd import open_nrrd

        nrrd = open_nrrd(files, name)
        return slicer_marks(nrrd, image, segment) if nrrd.segments else twin_marks(nrrd.stack, image, segment)
    if kind_of(files, name) == "volume":
        return twin_marks(open_volume(files, name), image, segment)
    from busdata.media.dicom import load_tags, open_dicom
    from busdata.media.dicom_seg import seg_marks

    tags = load_tags(files, name)
    if "SegmentSequence" in tags:
        return seg_marks(files, name, sources, image, segment)
    return twin_marks(open_dicom(files, name, tags), image, segment)


def grid_of(files: Files, images: Sequence[str]) -> tuple[Grid, Sequence[Any]]:
    """The grid of the images' frames as they are stored, and the images' tags if they are DICOM."""
    sources: list[Any] = []
    if all(kind_of(files, image) == "dicom" for image in images):
        from busdata.media.dicom import load_tags, pose_of
        from busdata.media.dicom_tags import frame_count

        sources = [load_tags(files, image) for image in images]
        with decoding():
            pose = pose_of(sources)
        shapes = [(frame_count(tags), tags.Rows, tags.Columns) for tags in sources]
    else:
        grids = [_grid_of_file(files, image) for image in images]
        shapes, pose = [grid.shape for grid in grids], grids[0].pose if len(grids) == 1 else None
    if odd := next((shape for shape in shapes if shape[1:] != shapes[0][1:]), None):
        raise Misfit(f"some of its image's slices are {shapes[0][2]}×{shapes[0][1]} and some {odd[2]}×{odd[1]}")
    return Grid((sum(shape[0] for shape in shapes), *shapes[0][1:]), pose), sources


def _grid_of_file(files: Files, name: str) -> Grid:
    kind = kind_of(files, name)
    if kind == "volume":
        stack = open_volume(files, name)
        return Grid(stack.shape, stack.pose)
    if kind != "video":
        picture = pictures.open_picture(files, name)
        return Grid(picture.shape if isinstance(picture, Stack) else (1, *pictures.size_of(picture)))
    from busdata.media.video import read_video

    sizes = [frame.shape for frame in read_video(files, name)]  # a video's own count cannot be trusted
    return Grid((len(sizes), sizes[0][0], sizes[0][1]))
