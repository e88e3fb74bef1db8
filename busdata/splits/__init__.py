"""Assigning samples to parts, and checking any split for leaks."""
