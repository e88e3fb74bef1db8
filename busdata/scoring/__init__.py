"""Runs, and the way from predicted masks to figures, with what a model has seen apart. Nothing here needs torch."""
