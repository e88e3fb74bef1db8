from busdata.decisions.tracing import TracedDecision as Ruling
from busdata.decisions.tracing import trace_decisions as rule

__all__ = ["Ruling", "rule"]
