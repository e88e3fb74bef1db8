"""Moved; this path only re-exports."""

from busdata.duplicates.index import COARSE, directions

__all__ = ["COARSE", "directions"]
