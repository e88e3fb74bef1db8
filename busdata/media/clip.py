"""Moved; this path only re-exports."""

from busdata.media.stack import Clip

__all__ = ["Clip"]
