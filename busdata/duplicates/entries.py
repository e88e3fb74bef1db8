"""Moved; this path only re-exports."""

from busdata.duplicates.candidates import CENTRES
from busdata.duplicates.candidates import landmark_vectors as searched

__all__ = ["CENTRES", "searched"]
