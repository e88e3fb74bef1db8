"""Moved to `busdata.phantoms.datasets` and `busdata.phantoms.files`."""

from busdata.phantoms.datasets import Scan, Truth, draw_patients, draw_scan, draw_stills
from busdata.phantoms.files import save_picture

__all__ = ["Scan", "Truth", "draw_patients", "draw_scan", "draw_stills", "save_picture"]
