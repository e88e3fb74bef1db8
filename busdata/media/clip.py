"""What every format gives."""

from collections.abc import Iterator
from dataclasses import dataclass

from busdata.arrays import Grey


@dataclass(frozen=True)
class Clip:
    """The frames of a still, a video or a volume. Rows are depth and columns lateral."""

    frames: Iterator[Grey]  # decoded as they are asked for; may raise Unreadable at any of them
    spacing: tuple[float | None, float | None, float | None] = (None, None, None)  # mm between rows, columns, frames
