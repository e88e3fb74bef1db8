"""Moved; this path only re-exports."""

from busdata.media.pixels import resize, size_for

__all__ = ["resize", "size_for"]
