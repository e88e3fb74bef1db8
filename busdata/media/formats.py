"""Open any file as frames or as masks, by choosing its reader. A file that cannot be used raises Unreadable.

A format's module, and with it its library, is imported when a file needs it.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from busdata.arrays import Mask
from busdata.kinds import Files, kind_of, suffix
from busdata.media.image import open_picture, read_frame, read_mask, size_of
from busdata.media.pixels import Misfit, Unreadable, decoding
from busdata.media.placement import Grid, Marks
from busdata.media.segments import label_map_marks
from busdata.media.stack import AS_STORED, Clip, Order, Stack, parse_axes, reordered

NRRD = (".nrrd", ".nhdr")
METAIMAGE = (".mha", ".mhd")


def open_frames(files: Files, name: str, axes: str | None = None) -> Clip:
    """Open a still, a video or a volume as frames. `axes` applies to a file of several frames that is no video."""
    order = parse_axes(axes)
    kind = kind_of(files, name)
    if kind == "video":
        from busdata.media.video import read_video

        frames = read_video(files, name)
        first = next(frames)  # a video that cannot be opened fails here, as other files do
        return Clip(chain([first], frames))
    if kind == "dicom":
        from busdata.media.dicom import load_tags, open_dicom

        tags = load_tags(files, name)
        if "SegmentSequence" in tags:
            raise Unreadable("it is a segmentation, and holds no image")
        return open_dicom(files, name, tags).clip(order)
    if kind == "volume":
        return open_volume(files, name).clip(order)
    picture = open_picture(files, name)
    if isinstance(picture, Stack):
        return picture.clip(order)
    return Clip(iter([read_frame(picture)]))


def open_volume(files: Files, name: str) -> Stack:
    """Open a NRRD, MetaImage or NIfTI file as its frames are stored."""
    if suffix(name).endswith(NRRD):
        from busdata.media.nrrd import open_nrrd

        nrrd = open_nrrd(files, name)
        if nrrd.segments:
            raise Unreadable("it is a segmentation, and holds no image")
        return nrrd.stack
    if suffix(name).endswith(METAIMAGE):
        from busdata.media.metaimage import open_metaimage

        return open_metaimage(files, name)[0]
    from busdata.media.nifti import open_nifti

    return open_nifti(files, name)


def companions(files: Files, name: str) -> tuple[str, ...]:
    """List the files that hold the pixels of a detached header. A faulty header has none: opening it tells why."""
    if not suffix(name).endswith(NRRD + METAIMAGE):
        return ()
    from busdata.media.metaimage import open_metaimage
    from busdata.media.nrrd import open_nrrd

    try:
        voxels = open_nrrd(files, name).voxels if suffix(name).endswith(NRRD) else open_metaimage(files, name)[1]
    except (Unreadable, OSError):
        return ()
    return () if voxels.name == name else (voxels.name,)


def open_masks(
    files: Files, name: str, images: Sequence[str], axes: str | None = None, segment: str | None = None
) -> Iterator[Mask]:
    """Open the masks in `name`, laid out and ordered as the frames of `images` are, or else raise Misfit.

    A single picture is given as it is, and the caller compares its size and count. Masks may be read-only.
    """
    order = parse_axes(axes)
    kind = kind_of(files, name)
    if kind == "video":
        raise Unreadable("it is a video; save masks as pictures or as a volume")
    mask = name if kind in ("dicom", "volume") else open_picture(files, name)
    if isinstance(mask, bytes):
        return iter([read_mask(mask, segment)])
    return fitted_masks(files, mask, images, order, segment)


def fitted_masks(
    files: Files, mask: str | Stack, images: Sequence[str], order: Order, segment: str | None
) -> Iterator[Mask]:
    """Fit a mask of several frames, or with a geometry, to the frames of `images`. It is a file's name, or a stack."""
    try:
        grid, sources = grid_of(files, images)
    except Misfit:
        raise
    except Unreadable as error:
        raise Unreadable(f"its image cannot be read: {error}") from error
    try:
        marks = _read_marks(files, mask, grid, sources, segment)
    except Misfit as error:
        before = _before_gap(grid, images)
        if before:
            raise Misfit(f"a slice of the image is missing after {before} and must be added: {error}") from error
        raise
    if len(images) > 1 or grid.shape[0] == 1 or kind_of(files, images[0]) == "video":
        order = AS_STORED
    return marks.transposed(order).frames(reordered(grid.shape, order))


def _before_gap(grid: Grid, images: Sequence[str]) -> str | None:
    """Find the first slice after which the step is nearer to two steps than to one."""
    if grid.pose is None or len(grid.pose.corners) != len(images) or len(images) < 3:
        return None
    steps = np.linalg.norm(np.diff(grid.pose.corners, axis=0), axis=1)
    gaps = np.flatnonzero(steps > 1.5 * steps.min())
    return images[int(gaps[0])] if len(gaps) else None


def _read_marks(files: Files, name: str | Stack, image: Grid, sources: Sequence[Any], segment: str | None) -> Marks:
    """Read the lesion with the mask's own reader, on the image's grid."""
    if isinstance(name, Stack):
        return label_map_marks(name, image, segment)
    if suffix(name).endswith(NRRD):
        from busdata.media.nrrd import open_nrrd, slicer_marks

        nrrd = open_nrrd(files, name)
        if nrrd.segments:
            return slicer_marks(nrrd, image, segment)
        return label_map_marks(nrrd.stack, image, segment)
    if kind_of(files, name) == "volume":
        return label_map_marks(open_volume(files, name), image, segment)
    from busdata.media.dicom import load_tags, open_dicom
    from busdata.media.dicom_seg import seg_marks

    tags = load_tags(files, name)
    if "SegmentSequence" in tags:
        return seg_marks(files, name, sources, image, segment)
    return label_map_marks(open_dicom(files, name, tags), image, segment)


def grid_of(files: Files, images: Sequence[str]) -> tuple[Grid, Sequence[Any]]:
    """Find the grid of the images' frames as they are stored. Give also the images' tags, if they are DICOM."""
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
        shapes = [grid.shape for grid in grids]
        pose = grids[0].pose if len(grids) == 1 else None
    _, rows, columns = shapes[0]
    for _, other_rows, other_columns in shapes:
        if (other_rows, other_columns) != (rows, columns):
            raise Misfit(f"some of its image's slices are {columns}×{rows} and some {other_columns}×{other_rows}")
    frames = sum(shape[0] for shape in shapes)
    return Grid((frames, rows, columns), pose), sources


def _grid_of_file(files: Files, name: str) -> Grid:
    kind = kind_of(files, name)
    if kind == "volume":
        stack = open_volume(files, name)
        return Grid(stack.shape, stack.pose)
    if kind != "video":
        picture = open_picture(files, name)
        return Grid(picture.shape if isinstance(picture, Stack) else (1, *size_of(picture)))
    from busdata.media.video import read_video

    sizes = [frame.shape for frame in read_video(files, name)]  # a video's own count cannot be trusted
    return Grid((len(sizes), sizes[0][0], sizes[0][1]))
