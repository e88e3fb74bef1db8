"""The docs' table of published datasets. `python -m busdata.sources.published.catalogue PAGE` rewrites it there."""

import re
import sys
from pathlib import Path

from busdata.sources.published import PUBLISHED
from busdata.sources.record import Card
from busdata.wording import counted

_HEADER = (
    "Source",
    "Dataset",
    "Organ",
    "Size",
    "Patient ids",
    "Licence",
    "Where to get it",
    "Cite",
    "Reader tested on",
)
_TABLE = re.compile(r"^\| Source \| Dataset \|.*\n(?:\|.*\n)*", re.MULTILINE)


def with_current_table(page: str) -> str:
    rows = [_HEADER, ("---",) * len(_HEADER), *(_row(source.card) for source in PUBLISHED)]
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return _TABLE.sub(lambda _: table, page)


def _row(card: Card) -> tuple[str, ...]:
    size = counted(card.images, card.unit) if card.images else None
    patients = f"{card.patients:,}" if card.patients else "no"
    cells = (card.title, card.organ, size, patients, card.licence, card.download, card.citation, card.tested_on)
    return f"`{card.id}`", *(cell or "" for cell in cells)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_current_table(path.read_text(encoding="utf-8")), encoding="utf-8")
