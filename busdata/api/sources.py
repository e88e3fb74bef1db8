"""The datasets that busdata knows."""

from dataclasses import dataclass

from busdata.sources import SOURCES
from busdata.sources.record import Card


@dataclass(frozen=True)
class Catalogue:
    sources: tuple[Card, ...]


def list_sources() -> Catalogue:
    """The card of every source: its layout, licence and citation, where to get it, and what its reader has met."""
    return Catalogue(tuple(source.card for source in SOURCES.values()))
