"""What a workspace remembers of a dataset, so that it can read it again."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from busdata.sources import SOURCES
from busdata.sources.record import Card, Options


@dataclass(frozen=True)
class Dataset:
    """Stored as the parameters of its samples table. Paths are absolute; None is what the user has not said."""

    name: str
    source: str
    root: str
    table: str | None = None
    cohort: str | None = None
    axes: str | None = None
    segment: str | None = None
    lesion_free: bool | None = None
    keep_columns: bool | None = None
    organ: str | None = None

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> "Dataset":
        return cls(**parameters)

    @property
    def parameters(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def card(self) -> Card:
        return SOURCES[self.source].card

    @property
    def options(self) -> Options:
        table = Path(self.table) if self.table else None
        return Options(table, self.axes, self.segment, bool(self.lesion_free), bool(self.keep_columns))

    @property
    def scope(self) -> str:
        """Within which its patient and series ids are unique. Parts of one release share theirs."""
        return self.cohort or (self.source if self.card.published else self.name)
