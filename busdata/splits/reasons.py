"""Moved to `assignment`."""

from busdata.splits.assignment import CONFLICT, COPY, LINKED, NOT_CHOSEN

__all__ = ["CONFLICT", "COPY", "LINKED", "NOT_CHOSEN"]
