"""Moved."""

from busdata.store.folder import damaged_renamed as damaged_renamed
