"""Moved; this path only re-exports."""

from busdata.media.formats import fitted_masks, grid_of

__all__ = ["fitted_masks", "grid_of"]
