"""Moved."""

from busdata.sources.folder.tables import Join as Join
