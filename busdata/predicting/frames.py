from busdata.predicting.masks import decode, segment
from busdata.predicting.masks import prefetch as ahead

__all__ = ["ahead", "decode", "segment"]
