"""Moved to `busdata.phantoms.datasets` and `busdata.phantoms.files`."""

from busdata.phantoms.datasets import LABELS, TUMOURS, Layout
from busdata.phantoms.files import write_json, write_table, write_workbook

__all__ = ["LABELS", "TUMOURS", "Layout", "write_json", "write_table", "write_workbook"]
