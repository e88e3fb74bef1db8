"""What a decision can be about, and how it is found again after files have changed or been renamed."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import pandas as pd

from busdata.decisions.sheet import Reference
from busdata.duplicates.groups import unit_ids
from busdata.names import as_path
from busdata.store.digests import value_digest

DIGITS = 16  # of a pixel hash; among a million frames, two share them about once in 40 million workspaces

TraceStatus = Literal[
    "same",  # the name has the pixels that it had
    "renamed",  # another name has them
    "changed",  # the name has other pixels
    "ambiguous",  # the name is gone, and several others have its pixels
    "gone",
    "edited",  # the row's pixels were written for another name
]


@dataclass(frozen=True)
class DecisionTarget:
    """A still, a frame or a whole series, as it is now."""

    reference: Reference  # as a new decision would name it
    unit: str  # the still or series that it is, or is a frame of
    rows: list[int]  # positions in the samples
    frames: frozenset[str]  # the pixel hashes through which it can be paired; its name if it has none

    @property
    def name(self) -> str:
        return self.reference.name


class Trace(NamedTuple):
    """Where a reference leads now."""

    status: TraceStatus
    target: DecisionTarget | None


class TargetIndex:
    """Every still, frame and series among the samples, by its name and by its pixels."""

    def __init__(self, samples: pd.DataFrame) -> None:
        self._units: list[str] = unit_ids(samples).tolist()
        self._hashes: list[str] = samples["pixel_hash"].fillna(samples["file_hash"]).fillna("0" * DIGITS).tolist()
        self._usable: list[bool] = samples["blank"].isin([False]).tolist()
        sample_ids: list[str] = samples["sample_id"].tolist()

        # The series come first, and then each sample by itself.
        self._rows: dict[str, list[int]] = {}
        for row, unit in enumerate(self._units):
            if unit != sample_ids[row]:
                self._rows.setdefault(unit, []).append(row)
        self._pixels: dict[str, str] = {}
        for series, rows in self._rows.items():
            self._pixels[series] = value_digest(sorted(self._hashes[row] for row in rows))[:DIGITS]
        for row, sample_id in enumerate(sample_ids):
            self._rows[sample_id] = [row]
            self._pixels[sample_id] = self._hashes[row][:DIGITS]

        self._names_by_pixels: dict[str, list[str]] = defaultdict(list)
        for name, pixels in self._pixels.items():
            self._names_by_pixels[pixels].append(name)

    def reference(self, name: str) -> Reference:
        """Name a target as a new decision would, with its present pixels."""
        pixels = self._pixels[name]
        return Reference(name, pixels, _name_digest(name), len(self._names_by_pixels[pixels]))

    def trace(self, reference: Reference, any_twin: bool) -> Trace:
        """Find a target. Pixels count for more than names, and with `any_twin` whatever has them will do."""
        name = self._present_name(reference.name)
        if name and reference.pixels in ("", self._pixels[name]):
            return Trace("same", self._target(name))
        if reference.pixels and reference.name_digest != _name_digest(reference.name):
            return Trace("edited", None)

        with_its_pixels = self._names_by_pixels.get(reference.pixels, [])
        new_names = with_its_pixels[:1] if any_twin else _possible_new_names(reference, with_its_pixels)
        if len(new_names) == 1:
            return Trace("renamed", self._target(new_names[0]))
        if name:
            return Trace("changed", self._target(name))
        return Trace("ambiguous" if new_names else "gone", None)

    def _present_name(self, name: str) -> str | None:
        if name in self._pixels:
            return name
        return self._names_by_spelling.get(_plain_spelling(name))

    @cached_property
    def _names_by_spelling(self) -> dict[str, str | None]:
        """Each name by its plain spelling, and None for a spelling that fits two."""
        names: dict[str, str | None] = {}
        for name in self._pixels:
            spelling = _plain_spelling(name)
            names[spelling] = None if spelling in names else name
        return names

    def _target(self, name: str) -> DecisionTarget:
        rows = self._rows[name]
        frames = frozenset(self._hashes[row] for row in rows if self._usable[row])
        return DecisionTarget(self.reference(name), self._units[rows[0]], rows, frames or frozenset([name]))


def _possible_new_names(reference: Reference, with_its_pixels: list[str]) -> list[str]:
    """List what a sample may have been renamed to. The same path in another dataset outranks the other names.

    If fewer have its pixels than before, it may have been deleted, and its twin must not inherit the decision.
    """
    if len(with_its_pixels) < reference.with_same_pixels:
        return []
    path = reference.name.partition("/")[2]
    with_its_path = [name for name in with_its_pixels if name.partition("/")[2] == path]
    return with_its_path or with_its_pixels


def _name_digest(name: str) -> str:
    return value_digest(_plain_spelling(name).casefold())[:4]


def _plain_spelling(name: str) -> str:
    """Spell a name one way, whether it has Windows' slashes or macOS's accents."""
    return as_path(unicodedata.normalize("NFC", name)).strip()
