"""Finding the file that a table's cell names."""

from busdata.name_index import Lookup

__all__ = ["Lookup"]
