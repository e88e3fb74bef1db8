"""From rows of a split to batches on the device."""
