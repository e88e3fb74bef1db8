"""Anybody's predicted masks, as people save them."""
