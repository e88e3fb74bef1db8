"""Moved; this path only re-exports."""

from busdata.duplicates.fingerprint import Frames

__all__ = ["Frames"]
