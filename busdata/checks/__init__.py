"""Checks: each is a function from tables to findings."""
