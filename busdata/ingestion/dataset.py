"""What a workspace remembers of a dataset, so that it can read it again."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from busdata.names import exact_id
from busdata.sources import SOURCES
from busdata.sources.record import Card, Label, Options

AUTO = "auto"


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
    patterns: Sequence[str] | None = None  # empty under --no-patients
    inferred: Sequence[str] | None = None  # the patterns that were found beyond doubt, while the user gives none
    columns: Mapping[str, str] | None = None
    labels: Mapping[str, Label] | None = None
    exact_ids: bool | None = None

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> "Dataset":
        return cls(**parameters)

    def told(self, said: Mapping[str, Any]) -> "Dataset":
        """With what the user now says. Columns and labels add to the earlier ones, and `auto` withdraws one."""
        changes = dict(said)
        for name in said.keys() & {"columns", "labels"}:
            merged = {**(getattr(self, name) or {}), **said[name]}
            changes[name] = {key: value for key, value in sorted(merged.items()) if value != AUTO} or None
        if "patterns" in said:
            changes["inferred"] = None
        return replace(self, **changes)

    @property
    def parameters(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def card(self) -> Card:
        return SOURCES[self.source].card

    @property
    def options(self) -> Options:
        return Options(
            table=Path(self.table) if self.table else None,
            axes=self.axes,
            segment=self.segment,
            lesion_free=bool(self.lesion_free),
            keep_columns=bool(self.keep_columns),
            patterns=None if self.patterns is None else tuple(self.patterns),
            inferred=tuple(self.inferred or ()),
            columns=self.columns or {},
            labels={exact_id(word): label for word, label in (self.labels or {}).items()},
            exact_ids=self.exact_ids,
        )

    @property
    def scope(self) -> str:
        """Within which its patient and series ids are unique. Parts of one release share theirs."""
        return self.cohort or (self.source if self.card.published else self.name)
