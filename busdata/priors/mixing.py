from busdata.priors.estimate import refuse_mixture

__all__ = ["refuse_mixture"]
