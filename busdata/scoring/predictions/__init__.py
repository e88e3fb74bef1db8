"""Anybody's predicted masks, as people save them."""

SHEET = "predictions.csv"  # in which `busdata predict` lists each image's mask
