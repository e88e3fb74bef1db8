"""How one of our own exports is known when it is read again."""

from busdata.names import ancestors, basename
from busdata.sources.tree import Tree

SHEET, LEFT_OUT = "samples.csv", "left_out.csv"  # the tables that every export has


def exported_files(tree: Tree) -> set[str]:
    """Those that lie in an export. Their names are made up, and tell no more of a patient than its sheet does."""
    roots = {name.removesuffix(LEFT_OUT) for name in tree.files if basename(name) == LEFT_OUT}
    roots = {root.rstrip("/") for root in roots if root + SHEET in tree.files}
    return {name for name in tree.files if roots and not roots.isdisjoint(("", *ancestors(name)))}
