"""Open any file as frames or as masks. Each function raises Unreadable for a file that it cannot use.

A format's module, and with it its library, is imported when a file needs it.
"""

from collections.abc import Iterator, Sequence
from itertools import chain

from busdata.arrays import Mask
from busdata.kinds import Files, kind_of
from busdata.media import pictures
from busdata.media.clip import Clip
from busdata.media.pixels import Unreadable
from busdata.media.stack import Stack, parse_axes
from busdata.media.volumes import companions, open_volume

__all__ = ["companions", "open_frames", "open_masks", "parse_axes"]


def open_frames(files: Files, name: str, axes: str | None = None) -> Clip:
    """`axes` applies to a file of several frames that is no video."""
    order, kind = parse_axes(axes), kind_of(files, name)
    if kind == "video":
        from busdata.media.video import read_video

        frames = read_video(files, name)
        return Clip(chain([next(frames)], frames))
    if kind == "dicom":
        from busdata.media.dicom import load_tags, open_dicom

        tags = load_tags(files, name)
        if "SegmentSequence" in tags:
            raise Unreadable("it is a segmentation, and holds no image")
        return open_dicom(files, name, tags).clip(order)
    if kind == "volume":
        return open_volume(files, name).clip(order)
    picture = pictures.open_picture(files, name)
    return picture.clip(order) if isinstance(picture, Stack) else Clip(iter([pictures.read_frame(picture)]))


def open_masks(
    files: Files, name: str, images: Sequence[str], axes: str | None = None, segment: str | None = None
) -> Iterator[Mask]:
    """The masks in `name`, laid out and ordered as the frames of `images` are, or else Misfit.

    A single picture is given as it is, and the caller compares its size and count. Masks may be read-only.
    """
    order, kind = parse_axes(axes), kind_of(files, name)
    if kind == "video":
        raise Unreadable("it is a video; save masks as pictures or as a volume")
    mask = name if kind in ("dicom", "volume") else pictures.open_picture(files, name)
    if isinstance(mask, bytes):
        return iter([pictures.read_mask(mask, segment)])
    from busdata.media.masks import fitted_masks

    return fitted_masks(files, mask, images, order, segment)
