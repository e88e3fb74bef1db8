"""Moved; this path only re-exports."""

from busdata.media.formats import open_volume

__all__ = ["open_volume"]
