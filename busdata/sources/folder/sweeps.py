"""Moved."""

from busdata.sources.folder.series import FileSeries, picture_series

Sweep = FileSeries
picture_sweeps = picture_series
