"""Moved; this path only re-exports."""

from busdata.media.pictures import write_picture
from busdata.media.volume_write import Overlay, write_volume

__all__ = ["Overlay", "write_picture", "write_volume"]
