"""Moved to `stored`."""

from busdata.splits.stored import listed_groups

__all__ = ["listed_groups"]
