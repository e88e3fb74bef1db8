"""Moved; this path only re-exports."""

from busdata.parallel import tracked

__all__ = ["tracked"]
