from busdata.decisions.pairs import search_cut_groups as relink

__all__ = ["relink"]
