"""A progress bar on a terminal, and none elsewhere. Rich's module is imported only when one is shown."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from busdata.parallel.pool import Item


@contextmanager
def progress_bar(title: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Gives a function that advances the bar."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda done: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(title), total=total)
        yield lambda done: bar.advance(task, done)


def tracked(items: Iterable[Item], title: str, total: int | None) -> Iterator[Item]:
    with progress_bar(title, total) as advance:
        for item in items:
            yield item
            advance(1)
