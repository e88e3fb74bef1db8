"""Moved."""

from busdata.ingestion.dataset import Assignments as Assignments
from busdata.ingestion.dataset import stated_columns as stated_columns
from busdata.ingestion.dataset import stated_labels as stated_labels
from busdata.ingestion.dataset import stated_patterns as stated_patterns
