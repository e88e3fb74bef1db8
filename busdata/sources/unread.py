"""Moved."""

from busdata.sources.contents import unread_format as unread_format
