"""Which of a file's segments is the lesion."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from busdata.media.pixels import MOST_CLASSES, Unreadable


@dataclass(frozen=True)
class Segment:
    number: int  # from 1
    name: str
    layer: int = 0
    value: int | None = None  # of its voxels; None if it is alone in its layer


def choose(segments: Sequence[Segment], choice: str | None) -> list[Segment]:
    """`choice` is a name in any letter case, a number, or several of them between commas."""
    if choice is None and len(segments) == 1:
        return list(segments)
    listed = ", ".join(f"{segment.number} ({segment.name})" for segment in segments)
    if choice is None:
        raise Unreadable(f"it has several segments: {listed}. Say which is the lesion with --segment")
    chosen = []
    for word in [choice] if _called(segments, choice) else choice.split(","):
        chosen += _called(segments, word)
    if not chosen:
        raise Unreadable(f"it has no segment {choice!r}, only {listed}. Name one of them with --segment")
    return chosen


def label_values(choice: str | None) -> list[int]:
    """What a choice picks in a mask whose segments have no names."""
    return [int(word) for word in (choice or "").split(",") if word.strip().isdecimal()]


def is_name(choice: str | None) -> bool:
    return bool(choice) and not label_values(choice)


def require_one_label(values: Collection[int], choice: str | None) -> None:
    """A name picks nothing among bare `values`. More of them than a mask has classes are a soft edge."""
    labels = sorted(value for value in values if value > 0)
    if 1 < len(labels) < MOST_CLASSES:
        raise Unreadable(
            f"it has several segments: {', '.join(map(str, labels))}. They have no names, so {choice!r} picks none. "
            "Give the lesion's number with --segment"
        )


def _called(segments: Sequence[Segment], word: str) -> list[Segment]:
    word = word.strip().casefold()
    named = [segment for segment in segments if segment.name.strip().casefold() == word]
    return named or [segment for segment in segments if str(segment.number) == word]
