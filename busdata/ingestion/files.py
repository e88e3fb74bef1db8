"""Moved."""

from busdata.ingestion.scan import Job as Job
from busdata.ingestion.scan import scan_files as scan_files
