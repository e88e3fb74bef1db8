"""Moved; this path only re-exports."""

from busdata.duplicates.verify import warp

__all__ = ["warp"]
