"""Moved."""

from busdata.store.folder import DEVICE as DEVICE
from busdata.store.folder import DROPPED as DROPPED
from busdata.store.folder import FORBIDDEN as FORBIDDEN
