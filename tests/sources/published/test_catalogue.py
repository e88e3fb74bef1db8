from pathlib import Path

from busdata.api.sources import list_sources
from busdata.sources import SOURCES
from busdata.sources.published.catalogue import with_current_table


def test_the_docs_table_is_current():
    page = (Path(__file__).parents[3] / "docs/datasets.md").read_text(encoding="utf-8")
    assert page == with_current_table(page), "Run python -m busdata.sources.published.catalogue docs/datasets.md"
    assert with_current_table(page.replace("Zenodo 7272660", "elsewhere")) == page


def test_every_source_is_listed_and_every_published_one_can_be_fetched_and_cited():
    cards = list_sources().sources
    published = [card for card in cards if card.published]
    assert ([card.id for card in cards], len(published)) == (list(SOURCES), 13)
    assert all(card.licence and card.download and card.organ and card.images for card in published)
    assert all(sum(card.counts.values()) == card.images for card in published if card.counts)
