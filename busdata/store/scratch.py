"""Moved."""

from busdata.store.atomic import scratch as scratch
