"""A doubt about the user's data, with the command for each answer."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from busdata.errors import BusdataError

Keywords = Mapping[str, Any]  # of a call to `busdata.ingest`


@dataclass(frozen=True)
class Answer:
    """What may be true, and the calls to `busdata.ingest` that say so."""

    meaning: str
    calls: tuple[Keywords, ...]
    command: str = field(init=False)  # the calls as they are typed in a shell

    def __post_init__(self) -> None:
        commands = (shlex.join(["busdata", "ingest", *_arguments(call)]) for call in self.calls)
        object.__setattr__(self, "command", " && ".join(commands))


@dataclass(frozen=True)
class Question:
    """While it is open, no split is called clean. `text` is stored and shown in the report, and `answers` are not."""

    text: str
    answers: tuple[Answer, ...]
    dataset: str | None = None

    def lines(self) -> list[str]:
        lines = [f"{self.dataset}: {self.text}" if self.dataset else self.text]
        for number, answer in enumerate(self.answers, 1):
            lines += [f"  {number}. {answer.meaning}", f"     {answer.command}"]
        return lines


class OpenQuestions(BusdataError):
    """A split cannot be called clean until the user has answered these."""

    def __init__(self, questions: Sequence[Question]) -> None:
        self.questions = tuple(questions)
        super().__init__(self.questions)

    def lines(self) -> list[str]:
        lead = "No split can be called clean until you say who the patients are. Run the command that fits."
        return [lead, *(line for question in self.questions for line in question.lines())]

    def __str__(self) -> str:
        return "\n".join(self.lines())


def _arguments(call: Keywords) -> Iterator[str]:
    yield from call["paths"]
    for keyword, value in call.items():
        option = "--" + keyword.replace("_", "-")
        if keyword == "paths":
            continue
        if isinstance(value, bool):
            yield option if value else option.replace("--", "--no-")
        elif isinstance(value, str):
            yield from (option, value)
        elif isinstance(value, Mapping):
            for key, text in value.items():
                yield from (option, f"{key}={text}")
        else:
            for text in value:
                yield from (option, text)
