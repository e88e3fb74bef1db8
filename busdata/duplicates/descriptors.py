"""Moved; this path only re-exports."""

from busdata.duplicates.fingerprint import LENGTH, METRIC, posed, standard_pose

__all__ = ["LENGTH", "METRIC", "posed", "standard_pose"]
