from busdata.decisions.tracing import decision_table as outcomes

__all__ = ["outcomes"]
