"""Run a command's function, and print its result or its error."""

import gc
import json
import os
import sys
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any, TypeVar

import typer

from busdata.errors import BusdataError

Result = TypeVar("Result")


def run(function: Callable[[], Result], as_json: bool) -> Result:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin on the cores that our workers need
    gc.disable()  # the imports make many objects and no garbage, and commands make few cycles
    try:
        result = function()
    except BusdataError as error:
        if as_json:
            print(json.dumps({"error": str(error)}))
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        raise typer.Exit(2) from None
    finally:
        gc.freeze()  # spares the collection at exit too
        gc.enable()
    if as_json:
        print(json.dumps(result, default=_plain))
    else:
        from busdata.cli.summaries import show

        show(result)
    return result


def printable(text: str) -> str:
    """With control characters spelled out, so that a file's name cannot steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def _plain(value: Any) -> Any:
    """A result's fields without its tables, which are in the workspace."""
    if not is_dataclass(value):
        return str(value)
    return {name: field for name, field in vars(value).items() if not hasattr(field, "iloc")}
