from busdata.predicting.scans import Input
from busdata.predicting.scans import merge_single_files as together

__all__ = ["Input", "together"]
