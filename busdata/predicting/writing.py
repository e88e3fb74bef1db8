from busdata.predicting.masks import MaskRow
from busdata.predicting.masks import MaskWriter as Folder

__all__ = ["Folder", "MaskRow"]
