"""Moved; this path only re-exports."""

from busdata.duplicates.verify import prove

__all__ = ["prove"]
