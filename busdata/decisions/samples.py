from busdata.decisions.curation import without_settled_conflicts as without_excluded

__all__ = ["without_excluded"]
