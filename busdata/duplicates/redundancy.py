"""Which stills and series are redundant: those of which one that is kept shows nearly all."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from busdata.duplicates.copies import Copies
from busdata.duplicates.overlays import Overlays

# Differences between two copies that the tracing of their tissue can cause, and that therefore decide nothing.
UPRIGHT_LEEWAY, EXTENT_LEEWAY = 0.05, 0.02
_WORD = re.compile(r"[^\W\d_]+|\d+")


@dataclass(eq=False)
class Unit:
    """A still or a whole series, with what speaks for keeping it."""

    name: str
    grades: dict[int, int] = field(default_factory=dict)  # of the annotation, by frame
    stays: bool = False  # whatever its copies
    labelled: bool = False
    pixels: int = 0
    lossless: bool = False


AnyUnit = TypeVar("AnyUnit", bound=Unit)


def redundant_samples(copies: Copies) -> dict[str, str]:
    """Map each sample that repeats another to that one, frame by frame and whatever their annotations."""
    units = [Unit(sample_id, {copies.frame_of[sample_id]: 0}) for sample_id in sorted(copies.paired)]
    return {unit.name: kept.name for unit, kept in replacements(units, copies).items()}


def replacements(units: Sequence[AnyUnit], copies: Copies, overlays: Overlays | None = None) -> dict[AnyUnit, AnyUnit]:
    """Map each unit that can go to the kept one that shows nearly all of each of its frames, annotated as well.

    The unit that shows most is taken first, so a crop is never weighed against its source. It is kept, unless a better
    one replaces it. Nothing goes for the sake of a unit that goes itself. Without `overlays`, those are not looked for.
    """
    waiting = _Waiting(units)
    replaced = {}
    for unit in sorted(units, key=lambda unit: (unit.stays, len(unit.grades), _extent(unit, copies)), reverse=True):
        if unit not in waiting:
            continue
        kept = unit
        if not unit.stays:
            rivals, sources = _rivals(unit, waiting, copies)
            kept = _preferred(rivals, sources, copies, overlays)
        waiting.remove(kept)
        for other in dict.fromkeys([unit, *_replaced_by(kept, waiting, copies)]):
            if other is not kept and not other.stays:
                waiting.remove(other)
                replaced[other] = kept
    return replaced


class _Waiting(Generic[AnyUnit]):
    """The units that are neither kept nor replaced yet, by their frames."""

    def __init__(self, units: Iterable[AnyUnit]) -> None:
        self._holders: dict[int, dict[AnyUnit, None]] = defaultdict(dict)  # as ordered sets
        for unit in units:
            for frame in unit.grades:
                self._holders[frame][unit] = None

    def __contains__(self, unit: Unit) -> bool:
        return unit in self._holders[next(iter(unit.grades))]

    def remove(self, unit: AnyUnit) -> None:
        for frame in unit.grades:
            del self._holders[frame][unit]

    def holding(self, frames: Iterable[int], grade: int = 0) -> dict[AnyUnit, None]:
        """Those that have any of these frames, annotated at least so well."""
        found: dict[AnyUnit, None] = {}
        for frame in frames:
            for unit in self._holders[frame]:
                if unit.grades[frame] >= grade:
                    found[unit] = None
        return found


def _replaced_by(kept: Unit, waiting: _Waiting[AnyUnit], copies: Copies) -> list[AnyUnit]:
    grades: dict[int, int] = {}  # the best that it has for each frame that it shows
    for frame, grade in kept.grades.items():
        for shown in copies.shown_in(frame):
            grades[shown] = max(grade, grades.get(shown, 0))
    replaced = []
    for other in waiting.holding(grades):
        if all(grades.get(frame, -1) >= grade for frame, grade in other.grades.items()):
            replaced.append(other)
    return replaced


def _rivals(unit: AnyUnit, waiting: _Waiting[AnyUnit], copies: Copies) -> tuple[list[AnyUnit], set[Unit]]:
    """Find the units that could replace this one, itself included, and those from which its fill was made."""
    rivals: list[AnyUnit] | None = None
    sources: set[Unit] = set()
    for frame, grade in unit.grades.items():
        showing = copies.showing(frame)
        holders = waiting.holding(showing, grade)
        rivals = list(holders) if rivals is None else [rival for rival in rivals if rival in holders]
        sources.update(waiting.holding(other for other, how in showing.items() if how == "but for its fill"))
        if len(rivals) == 1:
            break
    assert rivals
    return rivals, sources


def _preferred(rivals: list[AnyUnit], sources: Collection[Unit], copies: Copies, overlays: Overlays | None) -> AnyUnit:
    """Choose the best annotated, then the one most like an original, then the best picture."""
    words: dict[Unit, tuple[str, ...]] = {unit: _words(unit.name) for unit in rivals}
    names = set(words.values())

    def is_named_after_another(unit: Unit) -> bool:
        return any(words[unit][:length] in names for length in range(1, len(words[unit])))

    preferences: list[tuple[Callable[[Unit], float], float]] = [  # each with the share by which it may fall short
        (lambda unit: sum(unit.grades.values()), 0),
        (lambda unit: unit.labelled, 0),
        (lambda unit: not is_named_after_another(unit), 0),
        (lambda unit: unit in sources, 0),
        (lambda unit: copies.uprightness(next(iter(unit.grades))), UPRIGHT_LEEWAY),
        (lambda unit: overlays.unmarked_share(unit.grades) if overlays else 1, 0),
        (lambda unit: _extent(unit, copies), EXTENT_LEEWAY),
        (lambda unit: unit.pixels, 0),
        (lambda unit: unit.lossless, 0),
    ]
    for measure, leeway in preferences:
        if len(rivals) == 1:
            break
        values = [measure(rival) for rival in rivals]
        least = max(values) * (1 - leeway)
        rivals = [rival for rival, value in zip(rivals, values, strict=True) if value >= least]
    return min(rivals, key=lambda unit: (len(words[unit]), unit.name))


def _extent(unit: Unit, copies: Copies) -> float:
    return sum(map(copies.extent, unit.grades))


def _words(name: str) -> tuple[str, ...]:
    """The words and numbers of a file's name, without its folders and its extension."""
    file = name.rpartition("/")[2]
    stem = file.rpartition(".")[0] or file
    return tuple(_WORD.findall(stem.lower()))
