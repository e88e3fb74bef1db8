"""Check what the user says of a dataset's patterns, columns and labels, before any file is read."""

from collections.abc import Iterable, Mapping
from typing import get_args

from busdata.errors import BusdataError
from busdata.ingestion.dataset import AUTO
from busdata.sources.columns import STATED_FIELDS
from busdata.sources.folder.pattern import pattern
from busdata.sources.record import Label

Assignments = Mapping[str, str] | Iterable[str]  # such as {"patient": "Hosp No"}, or ["patient=Hosp No"]


def stated_patterns(patterns: str | Iterable[str], no_patients: bool) -> list[str] | None:
    """None where the user has said nothing."""
    texts = [patterns] if isinstance(patterns, str) else list(patterns)
    if texts and no_patients:
        raise BusdataError("--no-patients says that the paths tell nothing, and --pattern what they tell. Give one.")
    for text in texts:
        pattern(text)
    return texts if texts or no_patients else None


def stated_columns(given: Assignments) -> dict[str, str] | None:
    columns = {field.lower(): header for field, header in _pairs(given, "--column", "patient='Hosp No'")}
    for field in columns:
        if field not in STATED_FIELDS:
            raise BusdataError(f"--column has no field '{field}'. Choose from {', '.join(STATED_FIELDS)}.")
    return columns or None


def stated_labels(given: Assignments) -> dict[str, str] | None:
    labels = {word: label.lower() for word, label in _pairs(given, "--label", "IDC=malignant")}
    for word, label in labels.items():
        if label not in (*get_args(Label), AUTO):
            raise BusdataError(f"--label {word}={label} names no label. Choose benign, malignant or normal.")
    return labels or None


def _pairs(given: Assignments, option: str, example: str) -> list[tuple[str, str]]:
    if isinstance(given, Mapping):
        return [(str(key), value) for key, value in given.items()]
    pairs: dict[str, str] = {}
    for text in [given] if isinstance(given, str) else given:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals):
            raise BusdataError(f"{option} '{text}' is not understood. Write it as in {option} {example}.")
        if pairs.setdefault(key, value) != value:
            raise BusdataError(f"{option} gives {key} twice, as '{pairs[key]}' and '{value}'. Give one.")
    return list(pairs.items())
