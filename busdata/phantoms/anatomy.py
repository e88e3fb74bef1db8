"""Moved to `busdata.phantoms.tissue`."""

from busdata.phantoms.tissue import GRID, Anatomy, Field, draw_anatomy, noise

__all__ = ["GRID", "Anatomy", "Field", "draw_anatomy", "noise"]
