"""busdata sources"""

from typing import TYPE_CHECKING

import busdata
from busdata.cli.options import WORKSPACE, Json, Manifests
from busdata.cli.output import run, say

if TYPE_CHECKING:
    from busdata.api.sources import Catalogue


def sources(manifests: Manifests = WORKSPACE, json: Json = False) -> None:
    """List the datasets that busdata knows, with their licences and where to get them."""
    run(busdata.list_sources, show_catalogue, json)


def show_catalogue(result: "Catalogue") -> None:
    for card in result.sources:
        say(f"{card.id}: {card.title}", "bold")
        facts = {
            "Layout": card.layout,
            "Licence": card.licence,
            "Cite": card.citation,
            "Download": card.download,
            "Tested on": card.tested_on,
        }
        for name, fact in facts.items():
            if fact:
                say(f"  {name}: {fact}")
