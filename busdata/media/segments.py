"""Choose the lesion among a mask file's segments, by their names or by the values of their voxels."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from busdata.arrays import Mask
from busdata.media.pixels import MOST_CLASSES, Pixels, Unreadable, decoding, to_labelled_mask
from busdata.media.placement import Grid, Marks, place_on_image
from busdata.media.stack import Stack


@dataclass(frozen=True)
class Segment:
    number: int  # from 1
    name: str
    layer: int = 0
    value: int | None = None  # of its voxels; None if it is alone in its layer


def choose(segments: Sequence[Segment], choice: str | None) -> list[Segment]:
    """Pick segments. `choice` is a name in any letter case, a number, or several of them between commas."""
    if choice is None and len(segments) == 1:
        return list(segments)
    listed = ", ".join(f"{segment.number} ({segment.name})" for segment in segments)
    if choice is None:
        raise Unreadable(f"it has several segments: {listed}. Say which is the lesion with --segment")
    chosen = _called(segments, choice)  # a name may itself hold a comma
    if not chosen:
        for word in choice.split(","):
            chosen += _called(segments, word)
    if not chosen:
        raise Unreadable(f"it has no segment {choice!r}, only {listed}. Name one of them with --segment")
    return chosen


def label_values(choice: str | None) -> list[int]:
    """The values that a choice picks in a mask whose segments have no names."""
    return [int(word) for word in (choice or "").split(",") if word.strip().isdecimal()]


def is_name(choice: str | None) -> bool:
    return bool(choice) and not label_values(choice)


def require_one_label(values: Collection[int], choice: str | None) -> None:
    """Refuse a name as the choice among several bare `values`. More than a mask has classes are a soft edge."""
    labels = sorted(value for value in values if value > 0)
    if 1 < len(labels) < MOST_CLASSES:
        raise Unreadable(
            f"it has several segments: {', '.join(map(str, labels))}. They have no names, so {choice!r} picks none. "
            "Give the lesion's number with --segment"
        )


def _called(segments: Sequence[Segment], word: str) -> list[Segment]:
    """The segments with this name, or else with this number."""
    word = word.strip().casefold()
    named = [segment for segment in segments if segment.name.strip().casefold() == word]
    return named or [segment for segment in segments if str(segment.number) == word]


def label_map_marks(stack: Stack, image: Grid, segment: str | None) -> Marks:
    """Read the lesion from a stack whose segments have values but no names, and place it on its image."""
    values = label_values(segment)
    highest: set[int] = set()  # of each marked frame, if values were chosen
    unnamed: set[int] = set()  # all values, if a name was

    def masks() -> Iterator[tuple[int, Mask]]:
        for index, frame in marked_frames(stack):
            if values:
                highest.add(int(frame.max()))
            elif is_name(segment) and frame.ndim == 2:
                unnamed.update(np.unique(frame[frame > 0]).tolist())
            yield index, to_labelled_mask(frame, values)

    with decoding():
        marks = Marks.gather(masks())
    require_one_label(unnamed, segment)
    if highest and not marks.box.size:
        raise Unreadable(f"it has no label {segment}, but has {max(highest)}. Name the lesion's with --segment")
    return place_on_image(marks, Grid(stack.shape, stack.pose), image)


def marked_frames(stack: Stack) -> Iterator[tuple[int, Pixels]]:
    """Yield each frame that has marks, with its index.

    Fractions, as interpolation and a network leave them, count from a half.
    """
    for index, frame in enumerate(stack.read()):
        if frame.dtype.kind == "f":
            if np.fmax.reduce(frame, None) >= 0.5:
                yield index, (np.nan_to_num(frame).clip(0, 65535) + 0.5).astype(np.int32)
        elif frame.max() > 0:
            yield index, frame
