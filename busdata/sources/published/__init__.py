"""The published datasets: one module for each, with its card and its reader."""

from busdata.sources.published import (
    breast,
    buid,
    bus_bra,
    bus_uc,
    bus_uclm,
    busi,
    busi_whu,
    lus,
    mmotu,
    tdsc_abus,
    tg3k,
    tn3k,
    videobus,
)
from busdata.sources.published.download import Document
from busdata.sources.record import Source
from busdata.sources.tree import Tree

_MODULES = (bus_bra, breast, bus_uclm, busi_whu, buid, bus_uc, tn3k, tg3k, lus, mmotu, videobus, tdsc_abus)
_RELEASES = {module.CARD.id: module.RELEASE for module in _MODULES}

PUBLISHED: tuple[Source, ...] = (busi.SOURCE, *(release.source for release in _RELEASES.values()))


def is_own_table(source: Source, tree: Tree, name: str) -> bool:
    """Whether a table is the one that was released with the source's images."""
    sheet = _RELEASES[source.card.id].sheet if source.card.id in _RELEASES else None
    return sheet is not None and sheet.is_in(Document(tree, name))
