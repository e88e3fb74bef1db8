"""Moved."""

from busdata.sources.contents import LEFT_OUT as LEFT_OUT
from busdata.sources.contents import SHEET as SHEET
from busdata.sources.contents import exported_files as exported_files
