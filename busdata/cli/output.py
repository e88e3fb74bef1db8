"""Run a command's function, and print its result or its error."""

import gc
import json
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import is_dataclass
from typing import Any, TypeVar

import typer
from rich import box
from rich.console import Console
from rich.table import Table

import busdata
from busdata.errors import BusdataError, LeakingSplit
from busdata.questions import Answer, OpenQuestions, Question

Result = TypeVar("Result")

RARELY = 1_000_000  # new objects between collections: imports make many and no garbage, and commands make few cycles

console = Console(markup=False, highlight=False, emoji=False)  # users' text is never taken for markup


def run(function: Callable[[], Result], show: Callable[[Result], None], as_json: bool) -> Result:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin on the cores that our workers need
    thresholds = gc.get_threshold()
    gc.set_threshold(RARELY)
    try:
        result = function() if as_json else _asking(function)
    except BusdataError as error:
        _show_error(error, as_json)
        raise typer.Exit(1 if isinstance(error, LeakingSplit) else 2) from None
    finally:
        gc.freeze()  # spares the collection at exit too
        gc.set_threshold(*thresholds)
    if os.environ.get("RANK", "0") != "0" and "LOCAL_RANK" in os.environ:  # under torchrun, one process speaks
        return result
    if as_json:
        print(json.dumps(result, default=_plain))
    else:
        show(result)
    return result


def _asking(function: Callable[[], Result]) -> Result:
    """On a terminal, put each open question to the user, store the answer, and go on."""
    while True:
        try:
            return function()
        except OpenQuestions as error:
            if not (sys.stdin.isatty() and sys.stdout.isatty()) or "LOCAL_RANK" in os.environ:
                raise
            question = error.questions[0]
            if not question.answers[0].calls:  # it is answered by an option of this very command
                raise
            show_questions([question])
            for call in _chosen_answer(question).calls:
                busdata.ingest(**call)


def _chosen_answer(question: Question) -> Answer:
    """Ask until the user types an answer's number, or nothing."""
    answers = {str(number): answer for number, answer in enumerate(question.answers, 1)}
    while True:
        chosen = ""
        with suppress(EOFError):
            chosen = input(f"Type the number of your answer (1 to {len(answers)}), or nothing to stop: ").strip()
        if chosen in answers:
            return answers[chosen]
        if not chosen:
            raise BusdataError("The question is still open. Run the command that fits.") from None


def _show_error(error: BusdataError, as_json: bool) -> None:
    if as_json:
        questions = {"questions": error.questions} if isinstance(error, OpenQuestions) else {}
        print(json.dumps({"error": str(error), **questions}, default=_plain))
    lines = error.lines() if isinstance(error, OpenQuestions) else [str(error)]
    print("Error: " + "\n".join(map(printable, lines)), file=sys.stderr)


def show_questions(questions: Sequence[Question]) -> None:
    for question in questions:
        text, *answers = question.lines()
        say(f"Question: {text}", "bold yellow")
        for line in answers:
            say(line)


def say(text: str, style: str = "") -> None:
    console.print(printable(text), style=style, soft_wrap=True)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*headers, box=box.SIMPLE_HEAD)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*(f"{cell:,}" if isinstance(cell, int) else printable(str(cell)) for cell in row))
    console.print(table)


def caveat(datasets: Sequence[str]) -> None:
    if datasets:
        say(f"Patient ids are missing in {', '.join(datasets)}, so a split is free of detected duplicates only.")


def printable(text: str) -> str:
    """With control characters spelled out, so that a file's name cannot steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def _plain(value: Any) -> Any:
    """A result's fields without its tables, which are in the workspace."""
    if not is_dataclass(value):
        return str(value)
    return {name: field for name, field in vars(value).items() if not hasattr(field, "iloc")}
