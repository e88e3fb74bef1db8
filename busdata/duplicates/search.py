"""Moved; this path only re-exports."""

from busdata.duplicates.pairs import LARGEST_SMALL_GROUP as CROWD

__all__ = ["CROWD"]
