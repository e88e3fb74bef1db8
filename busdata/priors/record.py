from busdata.priors.prior import Prior
from busdata.priors.prior import RectangleCoverage as Covered

__all__ = ["Covered", "Prior"]
