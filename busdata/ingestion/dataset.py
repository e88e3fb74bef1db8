"""What a workspace remembers of a dataset, so that it can read it again."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from busdata.sources import SOURCES
from busdata.sources.record import Card, Options


@dataclass(frozen=True)
class Dataset:
    """Stored as the parameters of its samples table. Paths are absolute."""

    name: str
    source: str
    root: str
    table: str | None = None
    cohort: str | None = None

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
        return Options(Path(self.table) if self.table else None)

    def scoped(self, local_id: str | None) -> str | None:
        """A patient or series id that is unique in the workspace. Parts of one release share their scope."""
        scope = self.cohort or (self.source if self.card.published else self.name)
        return None if local_id is None else f"{scope}:{local_id}"
