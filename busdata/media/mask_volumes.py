"""Moved; this path only re-exports."""

from busdata.media.volume_write import voxels_of

__all__ = ["voxels_of"]
