"""Doubts about the columns of somebody's split. They are answered by giving the command again with --column."""

import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from busdata.arguments import StrPath
from busdata.ingestion.dataset import Assignments, stated_columns
from busdata.questions import Answer, Question


@dataclass(frozen=True)
class ColumnAnswer(Answer):
    """An answer that is not stored, and so has no `calls`. Repeat the call that asked, with this `column`."""

    column: Mapping[str, str] = field(default_factory=dict)
    command: str = ""

    def __post_init__(self) -> None:
        """The command is given, since it is no `busdata ingest`."""


@dataclass(frozen=True)
class Command:
    """The command that was given a split, and what its --column options say."""

    words: tuple[str, ...] = ()  # without those options
    columns: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls, name: str, arguments: Iterable[StrPath], column: Assignments, manifests: StrPath, **options: object
    ) -> "Command":
        """Spell a call of a public function as a command. `options` are named as on the command line."""
        words = ["busdata", name, *map(str, arguments)]
        if Path(manifests) != Path("manifests"):
            options["manifests"] = manifests
        for keyword, value in options.items():
            option = "--" + keyword.replace("_", "-")
            if value is True:
                words.append(option)
            elif isinstance(value, Collection) and not isinstance(value, str):
                for item in value:
                    words += [option, str(item)]
            elif value is not None and value is not False:
                words += [option, str(value)]
        return cls(tuple(words), _split_columns(column))

    def answer(self, meaning: str, field: str, header: str) -> ColumnAnswer:
        """The same command, saying that the column `header` holds `field`; or, if it is empty, that none does."""
        columns = {**self.columns, field: header}
        words = list(self.words)
        for pair in columns.items():
            words += ["--column", "=".join(pair)]
        return ColumnAnswer(meaning, (), command=shlex.join(words), column=columns)


def _split_columns(given: Assignments) -> dict[str, str]:
    """Check the options as `ingest` does. A split's table has one field more, the `dataset` of each row."""
    if isinstance(given, Mapping):
        given = [f"{field}={header}" for field, header in given.items()]
    columns, others = {}, []
    for text in [given] if isinstance(given, str) else given:
        field, equals, header = text.partition("=")
        if equals and field.strip().lower() == "dataset":
            columns["dataset"] = header.strip()
        else:
            others.append(text)
    return columns | (stated_columns(others) or {})


class ColumnDoubt(NamedTuple):
    """A column that may link samples."""

    field: str
    text: str
    yes: ColumnAnswer
    no: ColumnAnswer
    groups: Sequence[Collection[str]]  # the ids of the samples that are linked if the answer is yes


def open_doubts(doubts: Sequence[ColumnDoubt], group_of: Mapping[str, int]) -> list[ColumnDoubt]:
    """Keep the doubts that would link more than the known groups do."""
    still_open = []
    for doubt in doubts:
        if any(len({group_of[sample] for sample in group}) > 1 for group in doubt.groups):
            still_open.append(doubt)
    return still_open


def doubted_pairs(doubts: Sequence[ColumnDoubt]) -> pd.DataFrame:
    """The pairs that would bind if every answer were yes."""
    ends = []
    for doubt in doubts:
        for first, *others in doubt.groups:
            ends += [(first, other) for other in others]
    return pd.DataFrame(ends, columns=["a", "b"], dtype="str").assign(kind="doubt")


def as_questions(doubts: Sequence[ColumnDoubt]) -> tuple[Question, ...]:
    """One question for each field, since one option answers for all of its columns."""
    questions = []
    for name in dict.fromkeys(doubt.field for doubt in doubts):
        own = [doubt for doubt in doubts if doubt.field == name]
        text = " ".join(doubt.text for doubt in own)
        questions.append(Question(text, (*(doubt.yes for doubt in own), own[-1].no)))
    return tuple(questions)
