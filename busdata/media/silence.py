"""Keep C libraries from printing. What they would say reaches the user as the cause of an Unreadable."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_turn = threading.Lock()


@contextmanager
def silence() -> Iterator[None]:
    """Standard error belongs to the whole process, so hold this only for a moment."""
    with _turn, Path(os.devnull).open("wb") as nowhere:
        kept = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(kept, 2)
            os.close(kept)
