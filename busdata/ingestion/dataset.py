"""What a workspace remembers of a dataset so that it can read it again, and the checks of what the user says of it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, get_args

from busdata.errors import BusdataError
from busdata.names import exact_id
from busdata.sources import SOURCES
from busdata.sources.columns import STATED_FIELDS
from busdata.sources.folder.pattern import ANYTHING, pattern, tell_patients
from busdata.sources.record import Card, Label, Options

AUTO = "auto"  # withdraws a --column or a --label

Assignments = Mapping[str, str] | Iterable[str]  # such as {"patient": "Hosp No"}, or ["patient=Hosp No"]


@dataclass(frozen=True)
class Dataset:
    """Where a dataset is and how to read it.

    It is stored as the parameters of its samples table. Paths are absolute; None is what the user has not said.
    """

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
    # The patterns that were found beyond doubt, while the user's give no patients. Once those do, it is `ANYTHING`
    # for as long as they overrule ids such as P07; otherwise such ids are new, and are asked about.
    inferred: Sequence[str] | None = None
    columns: Mapping[str, str] | None = None
    labels: Mapping[str, Label] | None = None
    exact_ids: bool | None = None

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> "Dataset":
        return cls(**parameters)

    def updated(self, stated: Mapping[str, Any]) -> "Dataset":
        """The dataset with the fields that the user now states. Columns and labels add to the earlier ones."""
        changes = dict(stated)
        for name in stated.keys() & {"columns", "labels"}:
            earlier = getattr(self, name) or {}
            merged = {**earlier, **stated[name]}
            changes[name] = {key: value for key, value in sorted(merged.items()) if value != AUTO} or None
        if "patterns" in stated:
            changes["inferred"] = [ANYTHING] if tell_patients(stated["patterns"]) else self._still_inferred()
        return replace(self, **changes)

    def _still_inferred(self) -> Sequence[str] | None:
        return None if tell_patients(self.patterns) else self.inferred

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
            overrules=ANYTHING in (self.inferred or ()),
            columns=self.columns or {},
            labels={exact_id(word): label for word, label in (self.labels or {}).items()},
            exact_ids=self.exact_ids,
        )

    @property
    def scope(self) -> str:
        """The name within which its patient and series ids are unique. Parts of one release share theirs."""
        return self.cohort or (self.source if self.card.published else self.name)


def stated_patterns(patterns: str | Iterable[str], no_patients: bool) -> list[str] | None:
    """Check --pattern and --no-patients, and give the patterns. None where the user has said nothing."""
    texts = [patterns] if isinstance(patterns, str) else list(patterns)
    if texts and no_patients:
        raise BusdataError("--no-patients says that the paths tell nothing, and --pattern what they tell. Give one.")
    for text in texts:
        pattern(text)
    return texts if texts or no_patients else None


def stated_columns(given: Assignments) -> dict[str, str] | None:
    """Check --column, and give the header for each field."""
    columns = {field.lower(): header for field, header in _pairs(given, "--column", "patient='Hosp No'")}
    for field in columns:
        if field not in STATED_FIELDS:
            raise BusdataError(f"--column has no field '{field}'. Choose from {', '.join(STATED_FIELDS)}.")
    return columns or None


def stated_labels(given: Assignments) -> dict[str, str] | None:
    """Check --label, and give the label for each word."""
    labels = {word: label.lower() for word, label in _pairs(given, "--label", "IDC=malignant")}
    for word, label in labels.items():
        if label not in (*get_args(Label), AUTO):
            raise BusdataError(f"--label {word}={label} names no label. Choose benign, malignant or normal.")
    return labels or None


def _pairs(given: Assignments, option: str, example: str) -> list[tuple[str, str]]:
    if isinstance(given, Mapping):
        return [(str(key), value) for key, value in given.items()]
    pairs: dict[str, str] = {}
    texts = [given] if isinstance(given, str) else given
    for text in texts:
        key, equals, value = map(str.strip, text.partition("="))
        if not (key and equals):
            raise BusdataError(f"{option} '{text}' is not understood. Write it as in {option} {example}.")
        if pairs.setdefault(key, value) != value:
            raise BusdataError(f"{option} gives {key} twice, as '{pairs[key]}' and '{value}'. Give one.")
    return list(pairs.items())
