"""Moved."""

from busdata.sources.folder.masks import pair_masks as pair_masks
