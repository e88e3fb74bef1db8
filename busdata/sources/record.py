"""What a source is, and what its reader yields."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from busdata.findings import Finding
from busdata.sources.tree import Tree

Label = Literal["benign", "malignant", "normal"]


@dataclass(frozen=True)
class Placement:
    """The part in which the publishers put a sample, in one round of one of their schemes."""

    scheme: str
    round: int
    part: Literal["train", "val", "test"]


@dataclass(frozen=True)
class Record:
    """One image file and what its dataset says about it. Paths are POSIX and relative to the dataset's root."""

    path: str
    masks: tuple[str, ...] = ()  # the lesion is their union
    label: Label | None = None
    source_label: str | None = None
    patient: str | None = None  # as the dataset writes it; ingestion adds the scope
    series: str | None = None  # likewise
    side: str | None = None
    view: str | None = None
    columns: Mapping[str, str | None] = field(default_factory=dict)  # the source's own, as text
    official: tuple[Placement, ...] = ()


@dataclass(frozen=True)
class Card:
    """The facts about a source that users need in order to get, check and cite it."""

    id: str
    title: str
    layout: str  # one line, shown when a folder does not match
    organ: str | None = None
    licence: str | None = None
    citation: str | None = None
    download: str | None = None
    counts: Mapping[Label, int] = field(default_factory=dict)  # images per label in the release
    has_masks: bool = False  # every image of the release has a mask
    tested_on: str = "files built to its description"

    @property
    def published(self) -> bool:
        return self.citation is not None


@dataclass(frozen=True)
class Options:
    """What the user says about a dataset beyond its path."""

    table: Path | None = None


@dataclass(frozen=True)
class Source:
    """`locate` gives the tree at the dataset's root, or None for another layout; `read` takes that tree.

    Unless the user names the source, `is_certain(given, located)` must also rule out a mere resemblance.
    """

    card: Card
    locate: Callable[[Tree], Tree | None]
    read: Callable[[Tree, Options], Iterator[Record | Finding]]
    is_certain: Callable[[Tree, Tree], bool] = lambda given, located: True


def unexplained(name: str, card: Card) -> Finding:
    message = f"{name} is not named as in {card.title}; left out. Rename it, or read everything with --source folder."
    return Finding("orphan", message, name)
