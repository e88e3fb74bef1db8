from busdata.decisions.sheet import Decision
from busdata.decisions.sheet import Reference as Mention

__all__ = ["Decision", "Mention"]
