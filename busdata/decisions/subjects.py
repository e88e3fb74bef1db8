"""What a decision can be about, and how it is found again after files have changed or been renamed."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import pandas as pd

from busdata.decisions.record import Mention
from busdata.duplicates.groups import unit_ids
from busdata.sources.table import as_path
from busdata.store.digests import value_digest

DIGITS = 16  # of a pixel hash; among a million frames, two share them about once in 40 million workspaces

Fate = Literal["same", "renamed", "changed", "ambiguous", "gone", "edited"]


@dataclass(frozen=True)
class Subject:
    """A still, a frame or a whole series, as it is now."""

    mention: Mention
    unit: str
    rows: list[int]  # positions in the samples
    frames: frozenset[str]  # the pixel hashes through which it can be paired; its name if it has none


class Match(NamedTuple):
    fate: Fate
    subject: Subject | None


class Subjects:
    def __init__(self, samples: pd.DataFrame) -> None:
        self._units: list[str] = unit_ids(samples).tolist()
        self._hashes: list[str] = samples["pixel_hash"].fillna(samples["file_hash"]).fillna("0" * DIGITS).tolist()
        self._usable: list[bool] = samples["blank"].isin([False]).tolist()
        ids: list[str] = samples["sample_id"].tolist()
        series = defaultdict(list)
        for at, unit in enumerate(self._units):
            if unit != ids[at]:
                series[unit].append(at)
        self._rows = series | {name: [at] for at, name in enumerate(ids)}
        self._pixels = {
            name: value_digest(sorted(self._hashes[at] for at in rows))[:DIGITS] for name, rows in series.items()
        } | {name: pixels[:DIGITS] for name, pixels in zip(ids, self._hashes, strict=True)}
        self._holders = defaultdict(list)
        for name, pixels in self._pixels.items():
            self._holders[pixels].append(name)

    def mention(self, name: str) -> Mention:
        return Mention(name, self._pixels[name], _seal(name), len(self._holders[self._pixels[name]]))

    def find(self, mention: Mention, any_holder: bool) -> Match:
        """Pixels count for more than names. For a pair, `any_holder` of them is as good as another."""
        name = mention.name if mention.name in self._pixels else self._spellings.get(_plain(mention.name))
        if name and mention.pixels in ("", self._pixels[name]):
            return Match("same", self._subject(name))
        if mention.pixels and mention.seal != _seal(mention.name):
            return Match("edited", None)
        holders = self._holders.get(mention.pixels, [])
        heirs = holders[:1] if any_holder else _heirs(mention, holders)
        if len(heirs) == 1:
            return Match("renamed", self._subject(heirs[0]))
        return Match("changed", self._subject(name)) if name else Match("ambiguous" if heirs else "gone", None)

    @cached_property
    def _spellings(self) -> dict[str, str | None]:
        """None for a spelling that fits two names."""
        found: dict[str, str | None] = {}
        for name in self._pixels:
            found[_plain(name)] = None if _plain(name) in found else name
        return found

    def _subject(self, name: str) -> Subject:
        rows = self._rows[name]
        frames = frozenset(self._hashes[at] for at in rows if self._usable[at]) or frozenset([name])
        return Subject(self.mention(name), self._units[rows[0]], rows, frames)


def _heirs(mention: Mention, holders: list[str]) -> list[str]:
    """With fewer holders than before, the sample may have been deleted: its twin must not inherit the decision."""
    if len(holders) < mention.holders:
        return []
    path = mention.name.partition("/")[2]
    return [name for name in holders if name.partition("/")[2] == path] or holders


def _seal(name: str) -> str:
    return value_digest(_plain(name).casefold())[:4]


def _plain(name: str) -> str:
    """One spelling for Windows' slashes and macOS's accents."""
    return as_path(unicodedata.normalize("NFC", name)).strip()
