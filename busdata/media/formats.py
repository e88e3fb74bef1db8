"""Open any file as frames or as masks. Each function raises Unreadable for a file that it cannot use."""

from collections.abc import Iterator, Sequence

from busdata.arrays import Mask
from busdata.media import pictures
from busdata.media.clip import Clip, Files


def open_frames(files: Files, name: str, axes: str | None = None) -> Clip:
    with files.open(name) as file:
        return Clip(iter([pictures.read_frame(file.read())]))


def open_masks(
    files: Files, name: str, images: Sequence[str], axes: str | None = None, segment: str | None = None
) -> Iterator[Mask]:
    """The masks in `name`, laid out and ordered as the frames of `images` are. The caller compares sizes and counts."""
    with files.open(name) as file:
        return iter([pictures.read_mask(file.read())])


def companions(files: Files, name: str) -> tuple[str, ...]:
    """The files that hold the pixels of a detached header."""
    return ()
