from busdata.priors.heatmap import with_lesion

__all__ = ["with_lesion"]
